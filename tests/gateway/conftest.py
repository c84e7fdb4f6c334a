import pytest
from harness import TOOLCUE, Project


@pytest.fixture
def project(tmp_path):
    assert TOOLCUE.is_file(), f"{TOOLCUE} is missing: run `cargo build -p toolcue-cli`, or set TOOLCUE"
    project = Project(tmp_path)
    yield project
    project.close()
