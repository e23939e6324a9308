"""Content digests, which let a verdict name exactly what it was made from."""

import hashlib
import json


def digest(*parts: object) -> str:
    """128 bits of SHA-256 over buffers (as they are) and other values (as canonical JSON)."""
    state = hashlib.sha256()
    for part in parts:
        raw = part if isinstance(part, bytes | memoryview) else json.dumps(part, sort_keys=True, default=str).encode()
        state.update(memoryview(raw).nbytes.to_bytes(8, "little"))
        state.update(raw)
    return state.hexdigest()[:32]
