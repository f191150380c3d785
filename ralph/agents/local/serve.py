"""The child process that holds the model. It is run as a script, and reads its settings from stdin."""

import json
import os
import sys


def main() -> None:
    import xllamacpp

    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.hostnames = [settings["socket"]]
    params.api_keys = [settings["key"]]
    params.n_ctx = settings["context"]
    # One slot: calls queue, and each reuses the prompt prefix that it shares with the one before.
    params.n_parallel = 1
    params.cache_ram_mib = 0
    params.ctx_shift = params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1
    if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) <= 4:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    server = xllamacpp.Server(params)
    print("ready", server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
