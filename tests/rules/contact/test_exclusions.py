import pyarrow as pa
import pytest
from numpy import zeros

from evalcore.rules.batch import Batch, customer_keys
from evalcore.rules.contact.exclusions import match


@pytest.mark.parametrize(
    ("in_batch", "named", "excluded"),
    [
        (["007", "7", "8"], ["7"], {"7"}),
        (["007", "008"], ["7"], {"007"}),
        (["7", "8"], ["DE-007"], {"7"}),
        (["DE-007", "DE-008"], ["7"], {"DE-007"}),
        (["DE-007", "DE-008"], ["de-7"], {"DE-007"}),
        (["DE-007", "DE-008"], ["FR-007"], set()),
        (["ann1@x.de", "bo1@x.de", "cy1@x.de"], ["Ann1@X.de", "1"], {"ann1@x.de"}),
        (["AC007", "AC008"], ["ＡＣ００７"], {"AC007"}),
        (["007", "008"], ["７"], {"007"}),
        (["zo\xeb@x.de", "bo@x.de"], ["zoe\u0308@x.de"], {"zo\xeb@x.de"}),
        (["zoe\u0308@x.de", "bo@x.de"], ["Zo\xeb@x.de"], {"zoe\u0308@x.de"}),
        (["a", "b"], [], set()),
    ],
)
def test_an_opt_out_who_is_not_in_the_batch_excludes_the_same_id_in_another_form(in_batch, named, excluded):
    ids = pa.array(in_batch, pa.large_string())
    batch = Batch(ids, customer_keys(ids), zeros(len(ids))).in_key_order()
    rows = match(batch, pa.array(named, pa.large_string())).rows
    assert set(batch.ids.filter(rows).to_pylist()) == excluded
