"""The last step of every score."""

from common.layers.state import State


class Calibrator(State):
    """A score is `(raw - offset x seen) / temperature`, so that its softmax is a probability."""

    def __init__(self) -> None:
        super().__init__(offset=0, temperature=1)
