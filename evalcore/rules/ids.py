"""Recognises ids that have only changed their form. Such a likeness is reported, and never used to join rows."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

_DISTINCT_SHARE = 0.95
_AT_ONCE = 2**17
_NO_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")
_UUID_DIGITS = 32
_UUID = r"^\{?(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})\}?$"


def numbered(ids: "pa.Array") -> bool:
    """Whether these distinct ids are told apart by their numbers, as C0017 is and an e-mail address is not."""
    import pyarrow.compute as pc

    return len(pc.unique(loose_forms(ids, by_number=True))) >= _DISTINCT_SHARE * len(ids)


def loose_forms(ids: "pa.Array", *, by_number: bool) -> "pa.Array":
    """What is left of each id after the usual changes of form.

    That is the id in lower case, without the braces and dashes that a UUID may have. With `by_number`, it is also
    without leading zeros and without the text before and after its number, so DE-0017 and 17 are alike.
    """
    import pyarrow as pa

    starts = range(0, max(len(ids), 1), _AT_ONCE)
    return pa.concat_arrays([_loosened(ids[first : first + _AT_ONCE], by_number=by_number) for first in starts])


def _loosened(ids: "pa.Array", *, by_number: bool) -> "pa.Array":
    """A pattern takes twenty times as long as the other steps together, so it is kept for ids as long as a UUID."""
    import pyarrow.compute as pc

    forms = pc.utf8_lower(ids)
    if (pc.max(pc.binary_length(forms)).as_py() or 0) >= _UUID_DIGITS:
        forms = pc.replace_substring_regex(forms, _UUID, r"\1\2\3\4\5")
    if not by_number:
        return forms
    numbers = pc.ascii_trim(forms, _NO_DIGITS)
    return pc.if_else(pc.equal(numbers, ""), forms, pc.ascii_ltrim(numbers, "0"))
