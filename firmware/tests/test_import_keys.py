"""A public key reaches authorized_keys from any computer and any editor."""

import shutil
import subprocess
from pathlib import Path

import pytest

IMPORT_KEYS = Path(__file__).parents[1] / "overlay/card/usr/lib/wcrt/import-keys"

pytestmark = pytest.mark.skipif(
    not (shutil.which("busybox") and shutil.which("ssh-keygen")), reason="needs busybox and ssh-keygen"
)


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "id_ed25519"
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", r"PC\me@home", "-f", path], check=True
    )
    return path


@pytest.fixture(scope="module")
def key(private):
    return private.with_suffix(".pub").read_text().strip()


def import_keys(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return subprocess.run(["busybox", "sh", IMPORT_KEYS, folder], capture_output=True, text=True)


@pytest.mark.parametrize(
    "name",
    [
        "id_ed25519.pub",
        "ID_RSA.PUB",
        "my key.pub.txt",
        "authorized_keys",
        "authorized_keys.txt",
        "Authorized_Keys.txt.txt",
    ],
)
def test_names(tmp_path, key, name):
    result = import_keys(tmp_path, {name: key.encode(), "config.txt": b"arm_64bit=1\n", "._x.pub": b"\0"})
    assert (result.returncode, result.stdout, result.stderr) == (0, key + "\n", "")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, key, encoding, newline):
    text = newline.join([key, "", "# a comment", key + " again"])
    assert import_keys(tmp_path, {"a.pub": text.encode(encoding)}).stdout == f"{key}\n{key} again\n"


def test_files_without_a_last_line_end_do_not_run_together(tmp_path, key):
    assert import_keys(tmp_path, {"a.pub": key.encode(), "b.pub": key.encode()}).stdout == f"{key}\n{key}\n"


def test_puttys_format(tmp_path, private, key):
    block = subprocess.check_output(["ssh-keygen", "-e", "-f", private]).replace(b"\n", b"\r\n")
    assert import_keys(tmp_path, {"putty.pub": block}).stdout.split() == key.split()[:2]


def test_a_private_key_is_refused(tmp_path, private):
    result = import_keys(tmp_path, {"oops.pub": private.read_bytes()})
    assert (result.returncode, result.stdout) == (1, "")
    assert "oops.pub is a private key" in result.stderr


@pytest.mark.parametrize("content", [b"", b"hello\n", b"ssh-ed25519 AAAAC3Nza", bytes(range(256))])
def test_a_bad_file_is_named_and_spares_the_good_one(tmp_path, key, content):
    result = import_keys(tmp_path, {"bad.pub": content, "good.pub": key.encode()})
    assert (result.returncode, result.stdout) == (0, key + "\n")
    assert "bad.pub holds no public key" in result.stderr


def test_no_key_says_what_to_do(tmp_path):
    result = import_keys(tmp_path, {})
    assert (result.returncode, result.stdout) == (1, "")
    assert "copy yours" in result.stderr
