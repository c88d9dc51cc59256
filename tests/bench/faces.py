def faces(root, rounds):
    yield from ()
