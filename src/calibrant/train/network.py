"""Any timm model as a regressor with one output."""

import timm
import torch
from timm.models.vgg import VGG, ConvMlp
from torch import nn

from calibrant.errors import CalibrantError
from calibrant.words import suggestion


def build(architecture: str, size: int, *, pretrained: bool) -> nn.Module:
    """A network for square images of `size` pixels, whose output layer is new."""
    options = {"pretrained": pretrained, "num_classes": 1}
    if getattr(timm.get_pretrained_cfg(architecture), "fixed_input_size", False):
        options["img_size"] = size
    network = timm.create_model(architecture, **options)
    if isinstance(network, VGG):
        if 32 <= size < 224:
            network.pre_logits = _small_dense_layers(network.pre_logits, size // 32)
        if not pretrained:  # timm's own start shrinks the signal until plain SGD barely moves
            for layer in (*network.features, *network.pre_logits.children()):
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network


def _small_dense_layers(wide: ConvMlp, side: int) -> nn.Module:
    """VGG's two dense layers, sized to a feature map of `side` × `side`.

    Under 224 pixels timm stretches that map to 7×7, which spends up to 100 million weights on
    copies of the same inputs. Stretching is linear, so it folds into the weights, and the
    network computes just what it did before.
    """
    cells = torch.eye(side * side).reshape(-1, side, side)
    stretch = nn.functional.adaptive_avg_pool2d(cells, wide.input_kernel_size).flatten(1)
    return nn.Sequential(
        nn.Flatten(),
        _dense(wide.fc1.weight.detach().flatten(2) @ stretch.T, wide.fc1.bias),
        wide.act1,
        wide.drop,
        _dense(wide.fc2.weight, wide.fc2.bias),
        wide.act2,
        nn.Unflatten(1, (-1, 1, 1)),
    )


def _dense(weight: torch.Tensor, bias: torch.Tensor) -> nn.Module:
    layer = nn.Linear(weight[0].numel(), len(weight), device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.flatten(1)), bias
    return layer


def check(architecture: str, size: int) -> None:
    """Refuse an architecture that does not exist, or cannot take images of this size."""
    if not timm.is_model(architecture):
        hint = suggestion(architecture, timm.list_models())
        raise CalibrantError(f"timm has no model '{architecture}'. {hint}")
    try:
        with torch.no_grad():
            build(architecture, size, pretrained=False).eval()(torch.zeros(2, 3, size, size))
    except (RuntimeError, AssertionError, ValueError, TypeError) as error:
        raise CalibrantError(
            f"'{architecture}' cannot be built for images of {size} pixels: {_gist(error)}. "
            "Change --size or the architecture."
        ) from error


def why_not_pretrained(architecture: str, size: int) -> str | None:
    """Fetch an architecture's published weights, and say what went wrong if that fails."""
    try:
        build(architecture, size, pretrained=True)
    except Exception as error:  # the hub's client, its HTTP library and timm each have their own
        return _gist(error)
    return None


def _gist(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0].rstrip(".")
