# Frozen embeddings joined with the default features.
defaults:
  - encoder@parts.encoder
  - hybrid@parts.hybrid
  - _self_
_target_: sqdl.features.combined.Joined
