"""CADA-VAE, and the graph-prior VAE of Samplawski et al. (2020) that extends it."""

from graph_prior_vae.cada_vae import CadaVAE
from graph_prior_vae.graph_prior_vae import GraphPriorVAE

__all__ = ["CadaVAE", "GraphPriorVAE"]
