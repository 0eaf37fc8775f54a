"""The names of CUB's and AwA's attributes, in order, which xlsa17's files lack."""

_AWA = """
black white blue brown gray orange red yellow patches spots stripes furry hairless toughskin big
small bulbous lean flippers hands hooves pads paws longleg longneck tail chewteeth meatteeth
buckteeth strainteeth horns claws tusks smelly flys hops swims tunnels walks fast slow strong weak
muscle bipedal quadrapedal active inactive nocturnal hibernate agility fish meat plankton vegetation
insects forager grazer hunter scavenger skimmer stalker newworld oldworld arctic coastal desert bush
plains forest fields jungle mountains ocean ground water tree cave fierce timid smart group solitary
nestspot domestic
"""

_COLOURS = (
    "blue brown iridescent purple rufous grey yellow olive green pink orange black white red buff"
)
_PATTERNS = "solid spotted striped multi-colored"
# Each of CUB's questions, and its answers.
_CUB = {
    "bill_shape": "curved_(up_or_down) dagger hooked needle hooked_seabird spatulate all-purpose "
    "cone specialized",
    **dict.fromkeys(["wing_color", "upperparts_color", "underparts_color"], _COLOURS),
    "breast_pattern": _PATTERNS,
    "back_color": _COLOURS,
    "tail_shape": "forked_tail rounded_tail notched_tail fan-shaped_tail pointed_tail squared_tail",
    "upper_tail_color": _COLOURS,
    "head_pattern": "spotted malar crested masked unique_pattern eyebrow eyering plain eyeline "
    "striped capped",
    **dict.fromkeys(["breast_color", "throat_color"], _COLOURS),
    "eye_color": _COLOURS.replace("iridescent ", ""),
    "bill_length": "about_the_same_as_head longer_than_head shorter_than_head",
    **dict.fromkeys(["forehead_color", "under_tail_color", "nape_color", "belly_color"], _COLOURS),
    "wing_shape": "rounded-wings pointed-wings broad-wings tapered-wings long-wings",
    "size": "large_(16_-_32_in) small_(5_-_9_in) very_large_(32_-_72_in) medium_(9_-_16_in) "
    "very_small_(3_-_5_in)",
    "shape": "upright-perching_water-like chicken-like-marsh long-legged-like duck-like owl-like "
    "gull-like hummingbird-like pigeon-like tree-clinging-like hawk-like sandpiper-like "
    "upland-ground-like swallow-like perching-like",
    **dict.fromkeys(["back_pattern", "tail_pattern", "belly_pattern"], _PATTERNS),
    **dict.fromkeys(["primary_color", "leg_color", "bill_color", "crown_color"], _COLOURS),
    "wing_pattern": _PATTERNS,
}

ATTRIBUTE_NAMES = {
    "AWA1": _AWA.split(),
    "AWA2": _AWA.split(),
    "CUB": [f"has_{part}::{value}" for part, values in _CUB.items() for value in values.split()],
}
