"""Real packages, unmodified, with local models."""

import pytest
from PIL import Image, ImageDraw, ImageFont
from programs import EXEC, REPORTS, Programs
from support import ROOT, fetched, model


@pytest.fixture
def programs(tmp_path):
    programs = Programs(tmp_path)
    programs.import_from(fetched("applications"))
    programs.env["HF_HUB_OFFLINE"] = "1"
    return programs


def patched(programs, imports, code, sessions):
    """Also shows that onnxruntime itself could not have run the model."""
    answer, errors = programs.answer(
        f"""
        {imports}
        import ortwise
        ortwise.patch()
        import onnxruntime.capi._pybind_state
        onnxruntime.capi._pybind_state.InferenceSession = None
        {code}
        answer = [result, {REPORTS}]
        """
    )
    assert [report["source"] for report in answer[1]] == ["policy"] * sessions
    assert "left to onnxruntime" not in errors
    return answer[0]


def test_rapidocr(programs):
    lines = ["The quick brown fox", "Invoice 2048"]
    image = Image.new("RGB", (400, 300), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text(
            (20, 40 + 90 * number), line, "black", ImageFont.load_default(32)
        )
    image.save(programs.folder / "page.png")
    paths = {f"{n.title()}.model_path": str(model(f"ocr/{n}")) for n in ("det", "cls", "rec")}
    imports = "import rapidocr.inference_engine.onnxruntime"
    code = f"engine = rapidocr.RapidOCR(params={paths}); result = engine('page.png').txts"
    assert patched(programs, imports, code, sessions=3) == lines


def test_magika(programs):
    files = [
        str(ROOT / name) for name in ("scripts/fetch.py", "src/decide/tune/tune.cpp", "README.md")
    ]
    code = f"m = Magika(); result = [str(each.output.label) for each in m.identify_paths({files})]"
    labels = patched(programs, "from magika import Magika", code, sessions=1)
    assert labels == ["python", "cpp", "markdown"]


def test_piper(programs):
    files = str(model("piper")), str(fetched("models/piper/config.json"))
    code = f"""
        voice = PiperVoice.load{files}
        quiet = SynthesisConfig(noise_scale=0, noise_w_scale=0)
        (chunk,) = voice.synthesize("Hello world, this is a test.", quiet)
        audio = chunk.audio_float_array
        result = [len(audio), float((audio**2).mean() ** 0.5)]"""
    samples, loudness = patched(programs, "from piper import PiperVoice, SynthesisConfig", code, 1)
    assert samples == 49152 and loudness == pytest.approx(0.119, abs=0.001)


SENTENCES = ["The cat sits on the mat.", "A kitten rests on a rug.", "Interest rates rose again."]
SIMILARITIES = pytest.approx([0.6494, -0.0067], abs=2e-4)


def embedding(programs, keywords=""):
    folder = programs.folder / "minilm"
    folder.mkdir()
    for file in [model("minilm"), *fetched("models/minilm-tokenizer").glob("*.json")]:
        (folder / file.name).symlink_to(file)
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return f"TextEmbedding({name!r}, specific_model_path={str(folder)!r}, {keywords})"


def test_fastembed(programs):
    code = f"""
        embedder = {embedding(programs)}
        cat, *others = embedder.embed({SENTENCES})
        result = [float(cat @ other) for other in others]"""
    assert patched(programs, "from fastembed import TextEmbedding", code, 1) == SIMILARITIES


def test_the_workers_of_fastembed_under_exec(programs):
    # Each worker imports the main module, and so runs all but its last part.
    similarities, errors = programs.answer(
        f"""
        import logging
        from fastembed import TextEmbedding
        logging.basicConfig(level=logging.INFO, format="%(process)d %(name)s %(message)s")
        if __name__ == "__main__":
            embedder = {embedding(programs, "lazy_load=True")}
            cat, *others = embedder.embed({SENTENCES}, batch_size=1, parallel=2)
            answer = [float(cat @ other) for other in others]
        """,
        *EXEC,
    )
    assert similarities == SIMILARITIES
    workers = {line.split()[0] for line in errors.splitlines() if "runs on cpu (policy)" in line}
    assert len(workers) == 2 and "left to onnxruntime" not in errors
