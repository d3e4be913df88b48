"""Saving replaces a file whole or not at all."""

import errno
import os
import pickle
import resource
from contextlib import contextmanager

import pytest

from streamnb import ModelFormatError, NaiveBayes
from tests.model.examples import mixed_examples, trained
from tests.support.counts import cells, no_cells


@pytest.fixture
def model():
    return trained(mixed_examples(seed=0))


@pytest.fixture
def path(tmp_path):
    """An earlier model, alone in its folder."""
    path = tmp_path / "model.snb"
    trained([({"x": 1}, "old")]).save(path)
    return path


def assert_untouched(path):
    assert list(path.parent.iterdir()) == [path]
    assert NaiveBayes.load(path).class_counts == {"old": 1}


@contextmanager
def files_limited_to(size):
    """As on a full disk, a write gets part of the way. Python ignores the signal that it draws."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_saving_replaces_the_earlier_file(model, path):
    model.save(str(path))
    assert list(path.parent.iterdir()) == [path]
    assert cells(NaiveBayes.load(str(path))) == cells(model)


def test_an_untrained_model_can_be_saved(path):
    NaiveBayes().save(path)
    assert cells(NaiveBayes.load(path)) == no_cells()


def test_a_full_disk_leaves_the_earlier_file(model, path):
    with pytest.raises(OSError, match=r"model\.snb'") as caught, files_limited_to(4096):
        model.save(path)
    assert caught.value.errno == errno.EFBIG
    assert_untouched(path)


def test_an_interrupt_leaves_the_earlier_file(model, path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert_untouched(path)


@pytest.mark.parametrize("name", ["absent/new.snb", "model.snb/new.snb", "."])
def test_an_error_names_the_path_that_was_given(model, path, name):
    with pytest.raises(OSError, match="directory") as caught:
        model.save(path.parent / name)
    assert caught.value.filename == str(path.parent / name)
    assert_untouched(path)


def test_saving_goes_through_a_symbolic_link(model, path):
    link = path.with_name("latest.snb")
    link.symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert cells(NaiveBayes.load(path)) == cells(model)


def test_a_private_file_stays_private(model, path):
    """A model holds its users' words."""
    path.chmod(0o600)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(path):
    """Renaming over a special file would also put a model in the place of the null device."""
    pipe = path.with_name("pipe")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        NaiveBayes.load(path).save(pipe)
        assert reader.read() == path.read_bytes()
    assert pipe.is_fifo()


@pytest.mark.parametrize("data", [b"", b"text,label\n", pickle.dumps({"a": 1})])
def test_another_kind_of_file_is_refused_by_name(path, data):
    path.write_bytes(data)
    with pytest.raises(ModelFormatError, match=r"model\.snb is not a streamnb model"):
        NaiveBayes.load(path)
