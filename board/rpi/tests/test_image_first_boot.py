"""The image at its worst: no key on the card, and a cable with no DHCP server behind it."""

import socket
import struct

import pytest
from virtual_pi import VirtualPi, free_port, wait_until

NAME = b"\x04wcrt\x05local\0"


@pytest.fixture(scope="module")
def cable():
    """QEMU passes the board's Ethernet frames to this socket, a datagram each."""
    with socket.socket(type=socket.SOCK_DGRAM) as end:
        end.bind(("127.0.0.1", 0))
        end.settimeout(1)
        yield end


@pytest.fixture(scope="module")
def pi(image, cable, tmp_path_factory):
    pi = VirtualPi(image, tmp_path_factory.mktemp("first-boot"))
    board_end = free_port()
    cable.connect(("127.0.0.1", board_end))
    pi.network = f"socket,udp=127.0.0.1:{cable.getsockname()[1]},localaddr=127.0.0.1:{board_end}"
    pi.clock = {}  # The host's: counted in instructions, waiting out DHCP would take many minutes.
    pi.power_on()
    try:
        wait_for(pi, "wcrt login:")
        yield pi
    finally:
        pi.pull_the_plug()


def wait_for(pi, text):
    wait_until(lambda: pi.console_shows(text), f"'{text}'")


def mdns_question():
    """An Ethernet frame in which a laptop asks for wcrt.local's address."""
    question = struct.pack("!6H", 0, 0, 1, 0, 0, 0) + NAME + struct.pack("!2H", 1, 1)
    udp = struct.pack("!4H", 5353, 5353, 8 + len(question), 0) + question
    words = [0x4500, 20 + len(udp), 0, 0, 0xFF11, 0, 0xA9FE, 0x0001, 0xE000, 0x00FB]
    words[5] = 0xFFFF - sum(words) % 0xFFFF
    return bytes.fromhex("01005e0000fb 020000000001 0800") + struct.pack("!10H", *words) + udp


def test_the_serial_console_lets_root_in_and_says_what_is_missing(pi):
    wait_for(pi, "wcrt: no SSH key on the card")
    pi.type_on_console("root\n")
    wait_for(pi, "\n# ")
    pi.type_on_console("echo keys: $(wc -c </run/ssh/authorized_keys)\n")
    wait_for(pi, "keys: 0")


def test_wcrt_local_answers_with_a_link_local_address(pi, cable):
    def answers():
        cable.send(mdns_question())
        try:
            while frame := cable.recv(2048):
                sender = frame[26:30]
                if (
                    sender.startswith(bytes([169, 254]))
                    and b"\x04wcrt" in frame
                    and b"\0\4" + sender in frame
                ):
                    return True
        except TimeoutError:
            return False

    wait_until(answers, "an mDNS answer")
