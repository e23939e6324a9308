import numpy as np
import pyarrow as pa
import pytest

from evalcore.errors import StoreError, UsageError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.threshold import threshold
from evalcore.rules.batch import Batch, Categories, customer_keys
from evalcore.store.database import FILES_URL, open_store
from evalcore.store.files import Files
from evalcore.store.frozen import HEAD_ROWS, DamagedFile, batch_file, freeze_batch, frozen_files, thaw_batch
from tests.store.runs import assert_sound, contents
from tests.support.team import Team


def batch_of(rows):
    ids, numbers = [f"{n:03}" for n in range(rows)], np.arange(rows)
    return Batch(
        ids=pa.array(ids, pa.large_string()),
        keys=customer_keys(ids),
        scores=numbers / max(rows, 1),
        numeric={"a:b": np.resize([np.nan, np.inf, -0.0], rows), "score": numbers * 2.0},
        categorical={
            "套餐": Categories(("a", "年付")[:rows], np.resize([1, -1, 0], rows).astype(np.int32)),
            "blank": Categories((), np.full(rows, -1, np.int32)),
        },
        shadows={"next": numbers / 7},
        listed=numbers % 2 == 0,
    ).in_key_order()


def same(one, other):
    return one.digest() == other.digest() and one.ids.equals(other.ids)


@pytest.mark.parametrize("rows", [0, 5, HEAD_ROWS + 3])
def test_a_batch_thaws_as_it_was_frozen(tmp_path, rows):
    files, batch = Files(str(tmp_path)), batch_of(rows)
    freeze_batch(files, batch, batch.digest())
    assert same(thaw_batch(files, batch.digest()), batch)
    head = thaw_batch(files, batch.digest(), ["a:b"], head=True)
    assert head.ids.equals(batch.ids[:HEAD_ROWS])
    assert (list(head.numeric), head.categorical, head.shadows) == (["a:b"], {}, {})


def test_a_damaged_byte_in_a_frozen_file_is_noticed_or_changes_nothing(tmp_path):
    files, batch = Files(str(tmp_path)), batch_of(5)
    freeze_batch(files, batch, batch.digest())
    path = tmp_path / batch_file(batch.digest())
    whole, noticed = path.read_bytes(), 0
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        try:
            assert same(thaw_batch(files, batch.digest()), batch), at
        except DamagedFile:
            noticed += 1
    assert noticed > len(whole) / 15


def test_a_whole_file_under_another_batchs_name_is_damage(tmp_path):
    files, batch = Files(str(tmp_path)), batch_of(5)
    freeze_batch(files, batch, batch.digest())
    (tmp_path / batch_file(batch.digest())).rename(tmp_path / batch_file("0" * 32))
    with pytest.raises(DamagedFile):
        thaw_batch(files, "0" * 32)


@pytest.fixture(params=["file://", "fsspec+memory://"])
def url(request, tmp_path):
    return f"{request.param}{tmp_path}/shared"


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(url):
    files = Files(url)
    with files.writing("reports/index.html") as sink:
        sink.write(b"old")
    with pytest.raises(StoreError, match="No space left"), files.writing("reports/index.html") as sink:
        sink.write(b"ne")
        raise OSError(28, "full")
    with files.reading("reports/index.html") as source:
        assert source.read() == b"old"
    assert files.names("reports") == ["reports/index.html"]


def test_the_weekly_loop_and_prune_work_with_the_files_at_a_url(tmp_path, no_pages, database, url, monkeypatch):
    monkeypatch.setenv(FILES_URL, url)
    team = Team(tmp_path, customers=600)
    team.run_weeks(6)
    assert len(frozen_files(Files(url))) == 8
    assert len(prune(team.programme, team.at(), by="ana", days=37).batch_dates) == 1
    assert sorted(name.split("/")[0] for name in contents(team.config).files) == ["batches"] * 5 + ["outcomes"]
    assert len(threshold(team.programme, team.at()).result.batch_dates) == 1
    assert_sound(team.config, team.at())
    assert not list((team.folder / "state").rglob("*.parquet"))


def test_a_files_url_that_cannot_be_opened_is_not_quoted(team, monkeypatch):
    monkeypatch.setenv(FILES_URL, "nosuch://ana:hunter2@bucket/folder")
    with pytest.raises(UsageError, match=FILES_URL) as failure, open_store(team.config) as store:
        store.files.names("batches")
    assert "hunter2" not in str(failure.value)
