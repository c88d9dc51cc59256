"""Random trees of files, as git fast-import reads them."""

# They collide as files and folders, and sort differently as either.
NAMES = ["a", "a.b", "a0", "b", "é"]


def changed(files, chance):
    files = dict(files)
    for _ in range(chance.randint(1, 3)):
        path = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
        old = chance.choice(sorted(files)) if files else path
        action = chance.choice(["add", "add", "edit", "delete", "move", "move folder"])
        new = {path if action == "add" else old: f"{chance.random()}\n"}
        if action == "move folder":
            old = old.rpartition("/")[0] or old
        if action in ("delete", "move", "move folder"):
            moved = {name: files.pop(name) for name in list(files) if inside(name, old)}
            new = {path + name[len(old) :]: moved[name] for name in moved if action != "delete"}
        for name, text in new.items():
            files = {k: v for k, v in files.items() if not (inside(k, name) or inside(name, k))}
            files[name] = text
    return files


def inside(path, folder):
    return f"{path}/".startswith(f"{folder}/")


def fast_import(name, files, parent=None):
    head = f"commit refs/heads/{name}\ncommitter a <a> 0 +0000\ndata {len(name)}\n{name}\n"
    head += f"from refs/heads/{parent}\n" if parent else ""
    rows = (f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())
    return f"{head}deleteall\n{''.join(rows)}\n"
