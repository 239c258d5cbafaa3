"""SIGTERM in the middle of an upload to a real MinIO."""

import os
import shutil
import subprocess
import time

import numpy as np

from harness import rows


def test_sigterm_aborts_uploads_and_leaves_no_object(s3, minio):
    first = s3.file(rows(id=np.arange(1_000_000), noise=np.random.default_rng(1).random(1_000_000)))
    for day in range(60):  # far more than is written before the signal
        shutil.copy(first, s3.inbox / f"day-{day}.parquet")

    def uploads():
        return minio.s3.list_multipart_uploads(Bucket=s3.bucket).get("Uploads", [])

    command = s3.command("load", s3.inbox, "--memory", "128MiB")
    with subprocess.Popen(command, env=os.environ | s3.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as load:
        while not uploads() and load.poll() is None:
            time.sleep(0.01)
        load.terminate()
        assert (load.communicate(timeout=120)[1].splitlines()[-1:], load.returncode) == (["error: interrupted by a signal"], 1)
    assert not uploads()
    assert not minio.s3.list_objects_v2(Bucket=s3.bucket).get("Contents")
