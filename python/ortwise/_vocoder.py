"""Turns codec ids into audio."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._error import error
from ._long_call import long_call
from ._model import ModelSource
from ._options import Options, model_and_options
from ._providers import ProviderOptions, Providers
from ._report import Report, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Vocoder:
    """Qwen3-TTS's codec decoder. It takes what InferenceSession takes. Threads may share one."""

    def __init__(
        self,
        model: ModelSource,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **options: "Unpack[Options]",
    ) -> None:
        opened, native = model_and_options(
            model, options, sess_options, providers, provider_options
        )
        self._vocoder = long_call(lambda: _native.Vocoder.open(opened, native), native)
        config = self._vocoder.config()
        self.sample_rate, self.codebooks, self.codebook_size, self.samples_per_frame = config

    def decode(self, codes: ArrayLike, threads: int | None = None) -> NDArray[np.float32]:
        """`codes` has a row of ids for each frame. A frame that starts with -1 is padding."""
        return self._vocoder.decode(_frames(codes, self.codebooks), threads)

    def stream(
        self, chunk: int = 25, context: int = 25, crossfade: int = 0, threads: int | None = None
    ) -> "VocoderStream":
        """Decodes `chunk` frames at a time, each after `context` earlier ones."""
        if min(chunk, context, crossfade) < 0:
            raise error(
                "usage",
                "cannot make that stream",
                f"chunk is {chunk}, context is {context} and crossfade is {crossfade}",
                "make none of them negative",
            )
        stream = _native.VocoderStream(self._vocoder, chunk, context, crossfade, threads)
        return VocoderStream(stream, self.codebooks)

    def report(self) -> Report:
        return read_report(self._vocoder.report())


class VocoderStream:
    """Decodes frames as they arrive, in flat memory. For one thread at a time."""

    def __init__(self, stream: _native.VocoderStream, codebooks: int) -> None:
        self._stream = stream
        self._codebooks = codebooks

    def push(self, codes: ArrayLike) -> NDArray[np.float32]:
        """Takes any number of frames, and gives the audio of the chunks that they complete."""
        return self._stream.push(_frames(codes, self._codebooks))

    def flush(self) -> NDArray[np.float32]:
        """Gives the rest. The next frame starts a new utterance."""
        return self._stream.flush()


def _frames(codes: ArrayLike, codebooks: int) -> NDArray[np.int32]:
    array = np.asarray(codes)
    flat = array.ndim == 1 and array.size % codebooks == 0
    if not flat and (array.ndim != 2 or array.shape[1] != codebooks):
        raise error(
            "bad-input",
            "the codes have the wrong shape",
            f"expected [frames, {codebooks}], and {list(array.shape)} came",
            "give one row of ids for each frame",
        )
    frames = array.astype(np.int32, copy=False) if array.dtype.kind in "iu" else None
    if array.size == 0:
        return np.empty((0, codebooks), np.int32)
    if frames is None or not np.array_equal(frames, array):
        raise error(
            "bad-input",
            "the codes are not ids",
            f"expected whole numbers that fit in int32, and other values of {array.dtype} came",
            "give the codec's ids",
        )
    return frames.reshape(-1, codebooks)
