"""Installs packages of conda-forge's into a folder, for machines that have pip and no conda client."""

import argparse
import asyncio
import os

import rattler


async def install(specs: list[str], prefix: str, with_dependencies: bool) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    names = {spec.partition("=")[0] for spec in specs}
    wanted = [record for record in records if with_dependencies or record.name.normalized in names]
    await rattler.install(wanted, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="+", metavar="NAME=VERSION")
    parser.add_argument("prefix")
    parser.add_argument("--with-dependencies", action="store_true")
    asyncio.run(install(**vars(parser.parse_args())))
    os._exit(0)  # rattler's threads now and then crash an interpreter that is shutting down
