import re
import subprocess

from support import BUILD, ROOT, fetched, save_model

README = (ROOT / "README.md").read_text()


def example(ortwise, name, *arguments):
    command = [BUILD / "bin" / name, *arguments]
    options = {"cwd": ortwise.folder, "env": ortwise.env, "capture_output": True, "text": True}
    return subprocess.run(command, check=True, **options).stdout


def test_the_example_is_the_one_that_is_built_and_it_runs(ortwise):
    assert f"```cpp\n{(ROOT / 'examples/quickstart.cpp').read_text()}```" in README
    graph = "g (float[1, 3, 224, 224] pixels) => (float[1, 1, 1, 1] y) { y = ReduceMax(pixels) }"
    save_model(ortwise.folder / "model.onnx", graph)
    assert example(ortwise, "quickstart").startswith("0.5\nprovider  cpu")


def test_the_demo_prints_what_the_readme_shows(ortwise):
    shown = re.search(r"```text\n(.*?\n)\n", README, re.DOTALL)[1]
    sentences = re.findall(r'"(.*?)"', shown)
    assert example(ortwise, "similarity", fetched("models/minilm"), *sentences).startswith(shown)


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
