"""JAX keeps its compiled programs in a folder that only the user can write to."""

import os

import pytest
from helpers.support import COMPILED, phoenix, write_orchard

from phoenix.system.caches import settings_for_jax, user_cache_folder

FOLDER, SIZE = "JAX_COMPILATION_CACHE_DIR", "JAX_COMPILATION_CACHE_MAX_SIZE"


def test_the_cache_is_private_and_bounded_unless_the_user_says_otherwise(monkeypatch):
    folder, settings = user_cache_folder() / "programs", settings_for_jax()
    assert settings[FOLDER] == str(folder) and int(settings[SIZE]) > 0
    assert folder.stat().st_mode & 0o777 == 0o700
    monkeypatch.setenv(SIZE, "-1")
    assert settings_for_jax().keys() == settings.keys() - {SIZE}
    monkeypatch.setenv(FOLDER, "")
    assert settings_for_jax() == {}


def test_a_folder_that_others_can_write_or_that_cannot_be_made_is_not_used(monkeypatch, tmp_path):
    assert settings_for_jax()
    (user_cache_folder() / "programs").chmod(0o777)
    assert settings_for_jax() == {}
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert settings_for_jax() == {}


@pytest.mark.exhaustive
def test_a_second_search_on_jax_reads_the_programs_of_the_first(in_tmp):
    def search(out):
        """Returns when each program was last used."""
        flags = "--label", "grade", "--max_trials", 1, "--train_steps", 20, "--folds", 1, "--out", out
        phoenix("search", "--spec", "spec.pbtxt", "--data", "rows.csv", *flags, env=on_jax).ok()
        return {
            file.name: file.read_bytes() for file in user_cache_folder().glob("programs/jit__train*-atime")
        }

    write_orchard("rows.csv", 60)
    (in_tmp / "spec.pbtxt").write_text(f'user_suggestions {{ architecture: "{COMPILED[0]}" }}')
    on_jax = os.environ | {"KERAS_BACKEND": "jax", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    first, second = search("first"), search("second")
    assert first and first.keys() == second.keys()
    assert all(first[name] != second[name] for name in first)
