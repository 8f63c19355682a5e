import os
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import quadface as qf
from quadface.io.gallery_database import GalleryDatabase
from tile_components import draw_tiles, enroll_people, identify_labels, open_gallery

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals")


@pytest.fixture
def path(tmp_path):
    with open_gallery(tmp_path / "people?#%.qfdb") as gallery:
        enroll_people(gallery, range(4))
        return gallery.path


@pytest.mark.parametrize("fixture", sorted(Path(__file__).parents[1].glob("models/v*/*.qfdb")))
def test_saved_database_opens_and_grows(fixture, tmp_path):
    with open_gallery(shutil.copy(fixture, tmp_path)) as gallery:
        enroll_people(gallery, [3])
        assert identify_labels(gallery, 1, 2, 3, 4) == ["p1", "p2", "p3", None]


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        return connection.execute(statement).fetchall()


def start_process(code, *arguments):
    test_directory = str(Path(__file__).parents[1])
    prefix = f"import sys; sys.path.insert(0, {test_directory!r})\nfrom tile_components import *\n"
    command = [sys.executable, "-c", prefix + code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@requires_posix
def test_file_journal_and_backup_are_private(tmp_path):
    previous_umask = os.umask(0)
    try:
        (tmp_path / "touched.qfdb").touch()
        open_gallery(tmp_path / "touched.qfdb").close()
        gallery = open_gallery(tmp_path / "a.qfdb")
        gallery.write_backup(tmp_path / "backup.qfdb")
        database = GalleryDatabase(gallery.path)
        with database.begin_transaction(write=True):
            database.insert_label("a")
            modes = {item.name: stat.S_IMODE(item.stat().st_mode) for item in tmp_path.iterdir()}
    finally:
        os.umask(previous_umask)
    assert modes == dict.fromkeys(
        ["touched.qfdb", "a.qfdb", "a.qfdb-journal", "backup.qfdb"], 0o600
    )


def test_removal_leaves_no_byte_with_open_reader(path):
    gallery, reader = open_gallery(path), open_gallery(path)
    (template,) = gallery.enroll(draw_tiles(9), "Zebedee").added
    gallery.rename_label("Zebedee", "Quillfeather")
    embedding = reader.identify(draw_tiles(9))[0].embedding.tobytes()
    descriptor = execute_sql(path, "SELECT descriptor FROM lbp_descriptors")[-1][0]
    values = [
        b"Quillfeather",
        template.content_sha256.encode(),
        embedding[:16],
        descriptor[5000:5040],
    ]
    assert all(value in path.read_bytes() for value in values)
    gallery.remove_label("Quillfeather")
    assert list(path.parent.iterdir()) == [path]
    assert not any(value in path.read_bytes() for value in [*values, b"Zebedee"])


def test_rebalanced_pages_keep_no_removed_label(path, random):
    """Without the padding column, SQLite leaves a few stale copies despite secure_delete."""
    database, live = GalleryDatabase(path), {}
    with database.begin_transaction(write=True):
        for index in range(4000):
            live[index] = database.insert_label(f"<{index}>" + "x" * random.integers(300))
            if random.random() < 0.6:
                database.remove_label(live.pop(list(live)[random.integers(len(live))]))
    assert {int(index) for index in re.findall(rb"<(\d+)>x", path.read_bytes())} <= set(live)


@pytest.mark.parametrize("content", [b"x", b"not a database" * 100, None])
def test_other_kind_of_file_is_rejected_and_unchanged(tmp_path, content):
    path = tmp_path / "other.qfdb"
    if content is None:
        execute_sql(path, "CREATE TABLE notes (text)")
    else:
        path.write_bytes(content)
    expected = path.read_bytes()
    with pytest.raises(ValueError, match="not a gallery database"):
        qf.Gallery(path)
    with pytest.raises(FileExistsError):
        qf.Gallery().write_backup(path)
    assert path.read_bytes() == expected


def test_newer_schema_other_weights_and_truncation_are_rejected(tmp_path, path):
    qf.Gallery(other := tmp_path / "other.qfdb").close()
    execute_sql(other, "UPDATE metadata SET value = replace(value, 'fb143eea', '00000000')")
    with pytest.raises(ValueError, match="weights_sha256='00000000"):
        qf.Gallery(other)
    execute_sql(other, "PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="schema version 2"):
        qf.Gallery(other)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(ValueError, match="damaged"):
        open_gallery(path).list_templates()


@pytest.mark.parametrize(
    "change", ["embedding = zeroblob(512)", "embedding = 1", "label_id = 1", "geometry = x'ff'"]
)
def test_damaged_template_is_named_and_removable(path, change):
    execute_sql(path, f"UPDATE templates SET {change} WHERE template_id = 3")
    gallery = open_gallery(path)
    with pytest.raises(ValueError, match=r"template 3 of .* is damaged"):
        identify_labels(gallery, 1)
    gallery.remove_template(3)
    assert identify_labels(gallery, 1) == ["p1"]


def test_damaged_lbp_descriptor_is_not_merged(path):
    execute_sql(path, "UPDATE lbp_descriptors SET descriptor = x'00' WHERE template_id = 3")
    with pytest.raises(ValueError, match=r"template 3 of .* is damaged"):
        open_gallery().merge_gallery(path)


@pytest.mark.parametrize(
    "restore", [shutil.copyfile, pytest.param(os.replace, marks=requires_posix)]
)
def test_running_gallery_sees_restored_backup(path, tmp_path, restore):
    gallery = open_gallery(path)
    gallery.write_backup(backup := tmp_path / "backup.qfdb")
    with open_gallery(backup) as other:
        other.enroll(draw_tiles(8), "restored")
    gallery.enroll(draw_tiles(9), "discarded")
    assert identify_labels(gallery, 8, 9) == [None, "discarded"]
    restore(backup, path)
    assert identify_labels(gallery, 8, 9) == ["restored", None]
    with pytest.raises(ValueError, match="itself"):
        gallery.write_backup(path)


@requires_posix
def test_kill_during_writes_keeps_every_committed_transaction(path, random):
    code = """
gallery = open_gallery(sys.argv[1])
for person in range(int(sys.argv[2]), 10**6):
    enroll_people(gallery, [person], 3)
    print(person, flush=True)
"""
    journal = Path(f"{path}-journal")
    for start in (1000, 2000, 3000):
        with start_process(code, path, start) as process:
            committed = [process.stdout.readline()]
            while not journal.exists() and process.poll() is None:
                pass
            time.sleep(random.uniform(0, 0.001))
            process.kill()
            committed += process.stdout.readlines()
        with open_gallery(path) as gallery:
            assert {f"p{int(line)}" for line in committed} <= set(gallery.labels)
            assert all(len(gallery.list_templates(label)) == 3 for label in gallery.labels[4:])
            assert identify_labels(gallery, start) == [f"p{start}"]
        assert execute_sql(path, "PRAGMA integrity_check") == [("ok",)]


@requires_posix
def test_write_failure_rolls_back_and_gallery_stays_usable(path):
    code = """
import resource
gallery = open_gallery(sys.argv[1])
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (gallery.path.stat().st_size + 40_000, limits[1]))
try:
    enroll_people(gallery, range(10, 20))
except OSError as error:
    print(error, gallery.labels)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
enroll_people(gallery, [30])
"""
    output = start_process(code, path).communicate()[0]
    assert "disk is not full ['p0', 'p1', 'p2', 'p3']" in output
    assert identify_labels(open_gallery(path), 0, 10, 30) == ["p0", None, "p30"]


def test_full_database_rolls_back(path):
    gallery = open_gallery(path)
    with gallery._database.begin_transaction() as connection:
        connection.execute(f"PRAGMA max_page_count = {path.stat().st_size // 1024 + 50}")
    with pytest.raises(OSError, match="disk is full"):
        enroll_people(gallery, range(10, 20))
    assert len(gallery.list_templates()) == 8


def test_concurrent_creators_writers_and_readers_lose_nothing(tmp_path):
    code = """
gallery = open_gallery(sys.argv[1])
for person in range(int(sys.argv[2]), int(sys.argv[2]) + 12):
    enroll_people(gallery, [person, 500])
    if person % 3 == 0:
        gallery.remove_label(f"p{person}")
"""
    path = tmp_path / "shared.qfdb"
    processes = [start_process(code, path, start) for start in (100, 200)]
    gallery = open_gallery(path)
    enroll_people(gallery, range(4))

    def read_until_finished(person):
        while any(process.poll() is None for process in processes):
            assert identify_labels(gallery, person) == [f"p{person}"]
            time.sleep(0.002)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read_until_finished, (0, 1)))
    assert [(process.communicate()[0], process.returncode) for process in processes] == [
        ("", 0)
    ] * 2
    people = [
        *range(4),
        *(p for start in (100, 200) for p in range(start, start + 12) if p % 3),
        500,
    ]
    assert gallery.labels == [f"p{person}" for person in people]
    assert len(gallery.list_templates()) == 2 * len(people)


@requires_posix
def test_forked_child_uses_its_own_connection(path):
    code = """
import os
gallery = open_gallery(sys.argv[1])
gallery.labels
if os.fork() == 0:
    enroll_people(gallery, [7])
    os._exit(0)
os.wait()
print(*identify_labels(gallery, 7))
"""
    assert start_process(code, path).communicate()[0] == "p7\n"
