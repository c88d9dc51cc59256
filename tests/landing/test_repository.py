"""Which repositories can be worked on."""

import pytest

from radar_fleet.errors import RadarError
from radar_fleet.repo.repository import check_repository, find_repository
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"src/a.py": ""})


def test_the_current_branch_is_published_to_unless_another_is_named(repo):
    git(repo, "switch", "-qc", "feature/x")
    assert find_repository(repo / "src") == repo
    assert check_repository(repo, None) == "feature/x"
    assert check_repository(repo, "main") == "main"
    with pytest.raises(RadarError, match=r"no branch master.*feature/x, main"):
        check_repository(repo, "master")


def test_submodules_are_refused_by_name(repo):
    head = git(repo, "rev-parse", "HEAD")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{head},vendor/lib")
    git(repo, "commit", "-qm", "Add a submodule")
    with pytest.raises(RadarError, match=r"submodule \(vendor/lib\)"):
        check_repository(repo, None)


def test_lfs_is_refused_but_a_comment_about_it_is_not(repo):
    commit(repo, {".gitattributes": "# *.png filter=lfs\n*.sh text\n"})
    assert check_repository(repo, None) == "main"
    commit(repo, {"art/.gitattributes": "*.png filter=lfs diff=lfs -text\r\n"})
    with pytest.raises(RadarError, match="Git LFS"):
        check_repository(repo, None)


@pytest.mark.parametrize(
    ("options", "said"),
    [("--depth=1", "shallow"), ("--filter=blob:none", "partial"), ("--bare", "bare")],
)
def test_a_clone_without_all_its_files_or_history_is_refused(repo, tmp_path, options, said):
    commit(repo, {"b": "b"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", options, repo.as_uri(), "clone")
    with pytest.raises(RadarError, match=said):
        check_repository(tmp_path / "clone", None)


def test_each_unusable_state_names_its_cause(repo, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    git(repo, "switch", "-q", "--detach")
    cases = {"nowhere": "not a folder", "empty": "no commits", "shop": "not on a branch"}
    for name, said in cases.items():
        with pytest.raises(RadarError, match=said):
            check_repository(tmp_path / name, None)
    git(repo, "branch", "radar")
    with pytest.raises(RadarError, match="branch -m radar"):
        check_repository(repo, "main")
