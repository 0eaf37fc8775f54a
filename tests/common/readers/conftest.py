import zlib

import numpy as np
import pytest

from common.data.source import Source
from common.encoders.texts import TextEncoder


class Checksums:
    """Stands in for a text model. A text's one feature is its checksum."""

    source = Source(backbone="checksums", text=True)

    def all_features(self, texts):
        return np.array([zlib.crc32(text.encode()) % 2**20 for text in texts], "f4").reshape(-1, 1)

    def warn_of_language(self, texts):
        pass

    def features(self, texts):
        return iter([self.all_features(texts)])


@pytest.fixture(autouse=True, scope="module")
def checksums():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TextEncoder, "for_rows", lambda *_, **__: Checksums())
        yield Checksums()
