from dataclasses import replace

import pytest

from riskcl.kernels.device.choice import choose_devices


@pytest.fixture(scope="session")
def own_device():
    return choose_devices()[0]


@pytest.fixture(params=["own shapes", "GPU shapes"])
def device(request, own_device):
    """The device, and then the same with a GPU's work-groups, widths, batches and local memory."""
    if request.param == "own shapes":
        return own_device
    return replace(own_device, is_gpu=True, width=4, local_memory=32_768)


# PoCL takes longest to compile float64 in a GPU's shapes, so only some tests try that.
IN_MOST_SHAPES = pytest.mark.parametrize(
    ("device", "precision"),
    [("own shapes", "single"), ("own shapes", "double"), ("GPU shapes", "single")],
    indirect=["device"],
)
