"""The main module of the kernel of ``branchlab run``: ``ipykernel_launcher``, with a shorter start-up."""

import runpy

from branchlab._utils.tuning import block_debugger_import, raise_collection_threshold

if __name__ == "__main__":
    raise_collection_threshold()
    block_debugger_import()
    runpy.run_module("ipykernel_launcher", run_name="__main__")
