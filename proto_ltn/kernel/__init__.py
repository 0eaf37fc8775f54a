"""The default grounding: prototypes in closed form, with settings that episodes train."""
