from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["common", "proto_ltn", "graph_prior_vae", "experiments"]

setup(
    name="gzsl",
    version="0.3.0.dev0",
    description="Generalized zero-shot learning: PROTO-LTN and the graph-prior VAE",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=[*PACKAGES, *(f"{name}.*" for name in PACKAGES)]),
    package_data={"experiments.report": ["*.html", "*.css"]},
    entry_points={"console_scripts": ["gzsl = experiments.__main__:main"]},
    install_requires=[
        "absl-py>=2.1",
        "babel>=2.16",
        "chardetng-py>=0.3.5",
        "filelock>=3.13",
        "jinja2>=3.1",
        "keras>=3.15,<4",
        "ltn==2.1",
        "matplotlib>=3.8",
        "networkx>=3.2",
        "numpy>=2",
        "optuna>=4",
        "pandas>=2.3",
        "pillow>=11.3",
        "pooch>=1.8",
        "psutil>=5.9",
        "pyarrow>=17",
        "pymatreader>=1.0",
        "python-calamine>=0.12",
        "scikit-learn>=1.5",
        "scipy>=1.13",
        "tensorboard>=2.22",
        "tensorflow>=2.22,<3",
        "threadpoolctl>=3.1",
        "tifffile>=2024.7",
        "tqdm>=4.66",
        "webencodings>=0.5",
    ],
    extras_require={
        "cuda": ["tensorflow[and-cuda]"],
        # keras-hub 0.32 does not import under Keras 3.16.
        "images": [
            "keras-hub>=0.32",
            "keras<3.16",
            "huggingface-hub",
            "safetensors",
            "tokenizers",
        ],
        "dev": [
            "hdf5storage",
            "hypothesis",
            "mypy",
            "odfpy",
            "openpyxl>=3.1.5",
            "pytest",
            "pytest-xdist",
            "ruff",
            "xlwt",
        ],
    },
)
