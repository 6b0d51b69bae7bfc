"""The repository passes each lint, and each lint can fail."""

import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import crates
import decisions
import excerpts
import links
import tables

ROOT = Path(__file__).parents[2]


class Lints(unittest.TestCase):
    def scratch(self):
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder)
        return folder

    def test_the_decisions_are_linked(self):
        self.assertEqual(list(decisions.faults(decisions.FOLDER)), [])

    def test_each_fault_in_a_decision_is_found(self):
        for file, old, new, says in [
            ("0001", "- Depended-on-by [2]", "- interacts-with [2]", "which has interacts-with"),
            ("0001", "- Depended-on-by [2](0002-hash-chain.md)\n", "", "has no link back"),
            ("0002", "): that nothing in a journal is rewritten", ")", "does not name what"),
            ("0002", "Status: Accepted", "Status: Conditional", "condition is not in the index"),
            ("0002", "Depends-on [1]", "Depends-on 1", "is not a link"),
        ]:
            with self.subTest(says):
                copy = shutil.copytree(decisions.FOLDER, self.scratch() / "decisions")
                [path] = copy.glob(f"{file}*")
                path.write_text(path.read_text().replace(old, new))
                self.assertIn(says, "\n".join(decisions.faults(copy)))

    def test_dependants_are_listed_with_what_they_rely_on(self):
        listed = list(decisions.dependants(decisions.read(decisions.FOLDER), 1))
        self.assertIn("2. One hash chain a room, over stored bytes: relies on that nothing in a journal is rewritten", listed)

    def test_the_manual_names_only_what_exists(self):
        self.assertEqual(list(links.faults(ROOT)), [])
        root = self.scratch()
        (root / "a.md").write_text("# A, `b`\n[good](#a-b) [bad](#c) [gone](b.md) `ci/gone`")
        self.assertEqual(list(links.faults(root)), ["a.md: #c leads nowhere", "a.md: b.md leads nowhere", "a.md: ci/gone does not exist"])

    def test_the_manual_shows_only_rust_that_is_compiled(self):
        self.assertEqual(list(excerpts.faults(ROOT)), [])
        root = self.scratch()
        (root / "cartridges/src").mkdir(parents=True)
        (root / "cartridges/src/lib.rs").write_text("fn a() {\n    one();\n    two();\n}")
        (root / "README.md").write_text("```rust\nfn a() {\n// …\ntwo();\n```\n```rust\ntwo();\n// …\none();\n```")
        self.assertEqual(list(excerpts.faults(root)), ["README.md:6: no compiled file has this code"])

    def packages(self):
        metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT)
        return json.loads(metadata)["packages"]

    def test_dependencies_run_one_way(self):
        packages = self.packages()
        self.assertEqual(list(crates.faults(packages)), [])
        [store] = [package for package in packages if package["name"] == "roomlog-event-store"]
        store["dependencies"].append({"name": "roomlog-snapshotter", "kind": None})
        self.assertEqual(list(crates.faults(packages)), ["roomlog-event-store must not depend on roomlog-snapshotter"])

    def test_the_model_does_no_io_and_the_engine_needs_no_adapter(self):
        for name, dependency in [
            ("roomlog-core", "tokio"),
            ("roomlog-core", "sqlx"),
            ("roomlog-sdk", "tokio"),
            ("roomlog-event-store", "roomlog-sdk"),
            ("roomlog-snapshotter", "roomlog-sdk"),
            ("roomlog-audit", "roomlog-sdk"),
            ("roomlog-audit", "roomlog-projections"),
        ]:
            with self.subTest(f"{name} on {dependency}"):
                packages = self.packages()
                [package] = [package for package in packages if package["name"] == name]
                package["dependencies"].append({"name": dependency, "kind": None})
                self.assertEqual(list(crates.faults(packages)), [f"{name} must not depend on {dependency}"])

    def test_sqlx_only_names_rows_outside_the_store(self):
        crate = self.scratch()
        (crate / "src").mkdir()
        (crate / "src/lib.rs").write_text('#[derive(sqlx::FromRow)]\n#[sqlx(rename = "a")]\nsqlx::query("")')
        [package] = [package for package in self.packages() if package["name"] == "roomlog-projections"]
        package["manifest_path"] = str(crate / "Cargo.toml")
        self.assertEqual(list(crates.faults([package])), ["roomlog-projections may use sqlx only for FromRow: src/lib.rs:3"])

    def test_each_table_is_named_only_by_its_owner(self):
        self.assertEqual(list(tables.faults(ROOT)), [])

    def test_each_breach_of_a_table_is_found(self):
        read_path = "is read only in event-store/src/read/"
        for file, text, says in [
            ("audit/src/a.rs", "FROM roomlog_rooms", "roomlog_rooms belongs to event-store"),
            ("projections/src/a.rs", "INDEXED BY roomlog_commands", "roomlog_commands belongs to event-store"),
            ("event-store/src/read/a.rs", "FROM roomlog_snapshots", "roomlog_snapshots belongs to snapshotter"),
            ("app/src/a.rs", "roomlog_rows_by_{slot}", "roomlog_rows_by_ belongs to projections"),
            ("app/src/a.rs", "FROM roomlog_view_rooms", "roomlog_view_rooms belongs to projections"),
            ("event-store/src/a.rs", "FROM roomlog_records", f"roomlog_records {read_path}"),
            ("event-store/src/a.rs", "BY roomlog_actors", f"roomlog_actors {read_path}"),
            ("event-store/src/deletion.rs", "SELECT 1 FROM roomlog_records", f"roomlog_records {read_path}"),
        ]:
            with self.subTest(f"{file}: {text}"):
                root = self.scratch()
                shutil.copytree(ROOT / "migrations/sql", root / "migrations/sql")
                (root / file).parent.mkdir(parents=True)
                (root / file).write_text(text)
                (root / Path(file).parts[0] / "Cargo.toml").touch()
                self.assertEqual(list(tables.faults(root)), [f"{file}:1: {says}"])

    def test_a_new_table_needs_an_owner(self):
        root = self.scratch()
        sql = shutil.copytree(ROOT / "migrations/sql", root / "migrations/sql")
        (sql / "9999_new.sql").write_text("CREATE TABLE roomlog_new (part BIGINT);")
        self.assertEqual(list(tables.faults(root)), ["roomlog_new has no owner"])
