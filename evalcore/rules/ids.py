"""Recognises ids that have only changed their form. Such a likeness is reported, and never used to join rows."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

_DISTINCT_SHARE = 0.95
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
    import pyarrow.compute as pc

    forms = pc.replace_substring_regex(pc.utf8_lower(ids), _UUID, r"\1\2\3\4\5")
    if by_number:
        forms = pc.replace_substring_regex(forms, r"^\D*0*(\d(.*\d)?)\D*$", r"\1")
    return forms
