"""The paired bootstrap over customers."""
