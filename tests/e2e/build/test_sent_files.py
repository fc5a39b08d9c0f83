"""Which files of a recipe's folder travel."""

import subprocess

from support.machines import NATIVE, write_recipe

JOB = "20240101-120000-abcdef"


def git(folder, *args):
    subprocess.run(["git", "-C", folder, *args], check=True, capture_output=True)


def sent(result, tree="recipe"):
    return {entry["path"] for entry in result.expect().record["request"]["inputs"][tree]}


def test_what_git_ignores_stays_unless_it_is_named(driver, tmp_path):
    body = """pkgdesc="Reads .env files"  # and signing.key
_v=$(echo 2)
source=("$pkgname-$pkgver.dat" "by-bash-$_v.dat" {a,b}.dat linked https://example.invalid/fetched.dat)
sha256sums=(SKIP SKIP SKIP SKIP SKIP SKIP)
install=$pkgname.install
. ./helper.dat
build() { mkdir build; cp "$startdir/cache/one file.dat" "$startdir"/dist/* build; }
package() { install -D /dev/null "$pkgdir/etc/.env"; }"""
    named = ["sample-1.dat", "by-bash-2.dat", "a.dat", "b.dat", "fetched.dat", "sample.install", "helper.dat"]
    named += ["cache/one file.dat", "dist/x", "cache/target", "by-helper.dat"]
    plain = ["tracked.dat", "notes", "conf/main", "src/real.c", "nested/file"]
    secret = [".env", "signing.key", "other.dat", "cache/two", "build/x", "conf/.env", "conf/ü \".key", "nested/token"]
    recipe = write_recipe(tmp_path / "top/r", body, files=dict.fromkeys(named + plain + secret, "\n"))
    (recipe / "helper.dat").write_text('check() { cat "$startdir/by-helper.dat"; }\n')
    (recipe / "linked").symlink_to("cache/target")
    (recipe.parent / ".gitignore").write_text(".env\n*.key\n*.dat\n*.install\ncache/\nbuild/\ndist/\n")
    git(recipe.parent, "init")
    git(recipe, "add", "-f", "tracked.dat", "src")
    git(recipe / "nested", "init")
    (recipe / "nested/.git/info/exclude").write_text("token\n")
    assert sent(driver.build(recipe)) == {"PKGBUILD", "linked", *named, *plain}


def test_a_port_names_files_too_and_keeps_its_secrets(driver, tmp_path):
    recipe = write_recipe(tmp_path / "ignored/deep/r", "source=(\n)\nsha256sums=(SKIP)", files={"for-port": "", "unused": ""})
    port = tmp_path / "ports/sample"
    port.mkdir(parents=True)
    patch = f"{NATIVE.split('-')[1]}.patch"
    (port / patch).write_text("--- PKGBUILD\n+++ PKGBUILD\n@@ -8,2 +8,3 @@\n source=(\n+for-port\n )\n")
    (port / ".env").touch()
    (tmp_path / ".gitignore").write_text("ignored/\n.env\n*.patch\n")
    git(tmp_path, "init")
    hook = driver.config / "pkgferry/hooks"
    hook.mkdir()
    git(hook, "init")
    result = driver.build(recipe, "--ports", port.parent)
    assert sent(result) == {"PKGBUILD", "for-port"} and sent(result, "port") == {patch}
    assert not [path for path in sent(result, "hooks") if ".git" in path]


def test_earlier_results_stay_unless_they_are_named(driver, tmp_path):
    named = ["expected-build.log", "vendor-1-1-any.pkg.tar.zst", f"snap-{JOB}.txt"]
    body = f"""source=({" ".join(named)}); noextract=("${{source[@]}}"); sha256sums=(SKIP SKIP SKIP)
package() {{ cd "$startdir"; }}"""
    own = ["pkg/extra.conf", "fixtures/a-1-1-any.pkg.tar.zst"]
    results = ["old-1-1-any.pkg.tar.zst", f"a/out/x-{JOB}.ferry.json", "a/out/step.log", f"replay-{JOB}/x", f"sample-{JOB}/x"]
    results += ["repo/pkgferry-repo.json", "repo/local.db", "now/left-1-1-any.pkg.tar.zst", "sub/.git", "src/unpacked"]
    recipe = write_recipe(tmp_path / "r", body, files=dict.fromkeys(named + own + results, ""))
    (recipe / "src/link").symlink_to(recipe / named[0])
    assert sent(driver.build(recipe, "-o", recipe / "now")) == {"PKGBUILD", *named, *own}


def test_a_builds_logs_beside_the_recipe_are_not_sent_with_the_next(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r", "build() { echo x > /logdest/mine.log; }", files={"data.log": ""})
    driver.build(recipe, "-o", recipe, "--", "--log").expect()
    assert (recipe / "mine.log").exists() and sent(driver.build(recipe)) == {"PKGBUILD", "data.log"}
