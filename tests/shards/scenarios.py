"""Holds the failure scenarios that need their own process or namespace. See `run_scenario`."""

import itertools
import multiprocessing
import os
import resource
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import shard
from hf_trie_tokenizer.shards.writing import job, workspace

from .support import OPTIONS, TOKENIZER, UNIT_BYTES, interrupt

CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")


def in_a_child(function, *arguments):
    """Calls a function in a forked process, and returns that process's exit code."""
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    child.start()
    child.join()
    return child.exitcode


def kill_at_every_step(source, folder):
    """Leaves in each subfolder n a run that was killed after n changes to the disk."""

    def doomed(out, steps):
        def count(event, arguments):
            is_change = event in CHANGES or (event == "open" and arguments[2] & os.O_ACCMODE)
            if is_change and not next(steps):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        shard(source, out, workers=1, **OPTIONS)

    os.fsync = lambda _: None  # A killed process's writes survive without fsync.
    for step in itertools.count():
        if (code := in_a_child(doomed, f"{folder}/{step}", itertools.count(-step))) == 0:
            return
        assert code == -signal.SIGKILL


def after_units(count, action):
    """Patches the journal to call `action` once `count` units have finished."""
    add_result, seen = workspace.Journal.add_result, itertools.count(1)

    def spy(*arguments):
        add_result(*arguments)
        if next(seen) == count:
            action()

    workspace.Journal.add_result = spy


def kill_the_coordinator(source, out):
    """Kills the main process. Its workers must then exit, as they hold the lock and our pipes."""

    def doomed():
        after_units(3, lambda: os.kill(os.getpid(), signal.SIGKILL))
        shard(source, out, workers=3, **OPTIONS)

    assert in_a_child(doomed) == -signal.SIGKILL


def kill_a_worker(source, out):
    def kill_one():
        worker = multiprocessing.active_children()[0]
        worker.kill()
        worker.join()

    after_units(1, kill_one)
    with pytest.raises(OSError, match=r"a worker was killed.*To resume"):
        shard(source, out, workers=2, **OPTIONS)


def press_control_c(source, out):
    """Sends SIGINT to the whole process group, workers included, as a terminal does."""
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore SIGINT.
    after_units(2, lambda: os.killpg(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        shard(source, out, workers=2, **OPTIONS)
    assert multiprocessing.active_children() == []


def limit_file_size(source, out, limit):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
    with pytest.raises(OSError, match=r"File too large\. Make room, and run the same again"):
        shard(source, out, workers=2, **OPTIONS)


def fill_the_disk(source, disk, copy):
    """Grows a tiny disk by one page each time the run fills it, and prints how often that was."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk], check=True)
    for pages in itertools.count(2):
        try:
            shard(source, disk, workers=1 + pages % 2, **OPTIONS)
            break
        except OSError as error:
            message = str(error)
        assert "No space left on device. Make room" in message
        assert [path.name for path in Path(disk).glob("[!.]*")] == []
        subprocess.run(["mount", "-o", f"remount,size={4 * pages}k", disk], check=True)
    subprocess.run(["cp", "-r", disk, copy], check=True)
    print(pages - 2)


def one_long_document(source, out):
    """Shards one document, and prints by how many bytes the peak memory grew."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    shard(source, out, tokenizer=TOKENIZER, format="nanogpt", bos=True)
    print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024)


def lose_a_ray_node(source, bad_source, folder):
    """Runs on a Ray cluster of a head and one node, and kills that node while it has a task."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must have only loopback"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ |= {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_health_check_initial_delay_ms": "0",
        "RAY_health_check_period_ms": "500",
    }
    address = "127.0.0.1:6379"

    def start_node(*options):
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options]
        command += ["--node-ip-address=127.0.0.1", "--object-store-memory=80000000"]
        return subprocess.Popen(
            [*command, "--disable-usage-stats"], stdout=subprocess.DEVNULL, start_new_session=True
        )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 6379)) == 0

    def freeze_the_node():
        # Only this node has a core, so the next tasks go to it, and hang there.
        processes = [*psutil.Process(node.pid).children(recursive=True), node]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        threading.Timer(0.5, replace_the_node, [processes]).start()

    def replace_the_node(processes):
        for process in processes:
            process.kill()
        start_node(f"--address={address}", "--num-cpus=1")

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as logs:
        head = start_node(
            "--head", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={logs}"
        )
        while not is_listening():
            assert head.poll() is None
            time.sleep(0.05)
        node = start_node(f"--address={address}", "--num-cpus=1")
        after_units(1, freeze_the_node)
        shard(source, f"{folder}/lost", ray=address, **OPTIONS)

        import ray

        ray.init(address, logging_level="error")
        assert sorted(each["Alive"] for each in ray.nodes()) == [False, True, True]
        after_units(2, interrupt)
        with pytest.raises(KeyboardInterrupt):
            shard(source, f"{folder}/resumed", workers=1, **OPTIONS)
        shard(source, f"{folder}/resumed", ray="auto", **OPTIONS)
        with pytest.raises(ValueError, match=r"^\S*bad\.jsonl, line 2: not valid JSON"):
            shard(Corpus(bad_source), f"{folder}/bad", ray="auto", **OPTIONS)
        ray.shutdown()


if __name__ == "__main__":
    job.MIN_UNIT_BYTES = UNIT_BYTES
    globals()[sys.argv[1]](*sys.argv[2:])
