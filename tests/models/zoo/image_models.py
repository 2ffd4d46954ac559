"""Models of the timm library, with seeded weights."""

from functools import partial

import timm

from zoo.model import Model, Recipe, normal, seeded


def image_model(kind: str, side: int = 64, **settings: object) -> Model:
    return seeded(timm.create_model(kind, **settings), normal("x", (2, 3, side, side)))


def any_size(kind: str) -> Model:
    shapes = [(2, 3, 96, 128), (1, 3, 75, 110), (3, 3, 130, 97)]
    return seeded(timm.create_model(kind), normal("x", *shapes))


RECIPES: dict[str, Recipe] = {
    "coat_lite": partial(image_model, "coat_lite_tiny", img_size=64),
    "convnextv2": partial(image_model, "convnextv2_atto"),
    "densenet": partial(image_model, "densenet121", block_config=(2, 2, 2, 2)),
    "efficientnet": partial(image_model, "tf_efficientnet_b0", 65),
    "ghostnet": partial(image_model, "ghostnet_050"),
    "halonet": partial(image_model, "eca_halonext26ts", 256),
    "inception_v3": partial(image_model, "inception_v3", 171),
    "levit": partial(image_model, "levit_128s", img_size=64),
    "maxvit": partial(image_model, "maxvit_pico_rw_256", img_size=64, depths=(1, 1, 1, 1)),
    "mlp_mixer": partial(image_model, "gmixer_12_224", img_size=64),
    "mobilenetv3": partial(image_model, "mobilenetv3_small_050"),
    "nfnet": partial(image_model, "test_nfnet"),
    "poolformer": partial(image_model, "poolformer_s12"),
    "regnet": partial(image_model, "regnety_002"),
    "resnest": partial(image_model, "resnest14d"),
    "resnet18d-dynamic": partial(any_size, "resnet18d"),
    "volo": partial(image_model, "volo_d1_224", img_size=64),
    "xcit": partial(image_model, "xcit_nano_12_p16_224", img_size=64, depth=2),
}
