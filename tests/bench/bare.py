"""The floor for a command's start-up: a typer and aiosqlite program that reads one row."""

import asyncio

import aiosqlite
import typer


async def read(path):
    async with aiosqlite.connect(path) as db:
        return await db.execute_fetchall("SELECT * FROM tasks LIMIT 1")


def main(path: str):
    print(asyncio.run(read(path)))


if __name__ == "__main__":
    typer.run(main)
