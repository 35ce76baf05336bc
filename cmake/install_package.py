"""Installs one package of conda-forge's into a folder, for machines that have pip and no conda client."""

import asyncio
import sys

import rattler


async def install(spec: str, prefix: str) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    wanted = [record for record in records if record.name.normalized == spec.partition("=")[0]]
    await rattler.install(wanted, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(spec=sys.argv[1], prefix=sys.argv[2]))
