"""An import-linter contract that lists what may be imported, so a new dependency cannot slip by."""

import sys

from importlinter import Contract, ContractCheck, fields, output

NEWER_THAN_HOSTS = {"tomllib", "annotationlib", "compression"}


class ImportsOnly(Contract):
    modules = fields.ListField(subfield=fields.StringField())
    allowed = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        inside = {
            name
            for name in graph.modules
            if any(f"{name}.".startswith(f"{module}.") for module in self.modules)
        }
        allowed = inside | {*self.allowed} | (sys.stdlib_module_names - NEWER_THAN_HOSTS)
        strays = [
            f"{importer} imports {imported}"
            for importer in sorted(inside)
            for imported in sorted(graph.find_modules_directly_imported_by(importer) - allowed)
        ]
        return ContractCheck(kept=not strays, metadata={"strays": strays})

    def render_broken_contract(self, check):
        for stray in check.metadata["strays"]:
            output.print_error(stray)
