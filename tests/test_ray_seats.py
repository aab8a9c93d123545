"""What workers ask of a Ray cluster. tests/cluster has a real one."""

import sys

import pytest

from phoenix.executors.ray_seats import Node, Seat, choose_seat, count_seats
from phoenix.executors.resources import Wishes

GPU_NODES = [Node(0), Node(32, 8), Node(16, 2)]


@pytest.mark.parametrize(
    ("nodes", "wishes", "seat", "count"),
    [
        (GPU_NODES, Wishes(), Seat(4, 1, 4), 10),
        (GPU_NODES, Wishes(most_useful=3), Seat(4, 1, 4), 3),
        (GPU_NODES, Wishes(gpus_each=0.25), Seat(1, 0.25, 1), 40),
        (GPU_NODES, Wishes(workers=20), Seat(2, 0.5, 2), 20),
        (GPU_NODES, Wishes(gpus_each=0), Seat(1, 0, 1), 48),
        (GPU_NODES, Wishes(are_synchronous=True), Seat(8, 2, 8), 5),
        ([Node(1, 3)], Wishes(), Seat(0.3333, 1, 1), 3),
        ([Node(8), Node(8, 0, 4 << 30)], Wishes(), Seat(1, 0, 1), 10),
        ([Node(8), Node(8)], Wishes(threads=4), Seat(4, 0, 4), 4),
        ([Node(0)], Wishes(workers=5, gpus_each=1), Seat(1, 1, 1), 5),  # for an autoscaler to see
    ],
)
def test_workers_fill_the_cluster(nodes, wishes, seat, count):
    assert (choose_seat(nodes, wishes), count_seats(nodes, seat, wishes)) == (seat, count)


def test_without_the_extra_the_remedy_is_named(cli, in_tmp, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    error = cli("search", "--data", "sklearn:wine", "--label", "target", "--executor", "ray").mistake()
    assert "phoenix-nas[ray]" in error
    assert not list(in_tmp.iterdir())
