"""What to multiply a sentence model's cosines by, to make log-odds of them."""

import numpy as np

PROBES = (
    "when does the next train leave",
    "my order has not arrived",
    "how do I reset my password",
    "a recipe for lentil soup",
    "the team won the final in extra time",
    "shares fell after the report",
    "a small bird with a red breast",
    "the pump is leaking oil",
    "this film was dull and far too long",
    "the patient has a fever and a cough",
    "rain is expected at the weekend",
    "parliament passed the new law",
    "a proof that the series converges",
    "cheap hotels near the beach",
    "she plays the violin",
    "the kings of ancient Egypt",
)


_NATS = 19  # by which a name that matches a text is likelier than an unrelated one


def scale_of(probes: np.ndarray) -> float:
    """From the unrelated `PROBES`, whose cosines are 0.04 in MiniLM and 0.74 in E5."""
    unrelated = (probes @ probes.T)[np.triu_indices(len(probes), 1)].mean()
    return float(round(_NATS / max(1 - unrelated, 1e-3)))
