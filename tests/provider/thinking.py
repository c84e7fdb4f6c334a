"""Claude's binding of thinking to the prompt.

A signature is a digest of the prompt before the block, then a digest of the signature before it.
"""

from .prompt import Json, Prompt, compact, digest, require

CONTROLS = "thinking-binding-controls-2026-08-01"


def bind(prompt: Prompt, request: Json, betas: set[str]) -> None:
    """Checks the prompt's thinking blocks, and gives it the signature for the next one."""
    binding = (request.get("thinking") or {}).get("block_binding")
    require(binding is None or CONTROLS in betas, "thinking.block_binding: Extra inputs are not permitted")
    may_drop = (binding or {}).get("prefix_mismatch_behavior") == "drop_block"
    kept, prefix, last, is_broken = [], "", "", False
    for block in prompt.blocks:
        if block.kind == "thinking":
            signature = block.body.get("signature", "")
            its_prefix, _, its_last = signature.partition(".")
            # The oldest blocks may be removed, but those that are left must have no gap.
            is_broken = is_broken or its_prefix != prefix or last not in ("", its_last)
            require(
                may_drop or not is_broken,
                f"{block.path}: Invalid `signature` in `thinking` block. The block is bound to a different "
                "conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "
                '"drop_block".',
            )
            if is_broken:
                continue
            last = digest(signature)
        else:
            prefix = digest(prefix, block.role, compact(block.body))
        kept.append(block)
    prompt.blocks, prompt.signature = kept, f"{prefix}.{last}"
