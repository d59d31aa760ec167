import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def image():
    if "WCRT_IMAGE" not in os.environ:
        pytest.skip("set WCRT_IMAGE to an sdcard.img or sdcard.img.xz")
    path = Path(os.environ["WCRT_IMAGE"])
    if not path.is_file():
        pytest.fail(f"WCRT_IMAGE names {path}, which is not a file", pytrace=False)
    return path
