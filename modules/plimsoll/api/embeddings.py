"""The request and reply of /v1/embeddings."""

import base64
from typing import Literal

import numpy as np
from pydantic import Field

from plimsoll.api.call import Call
from plimsoll.api.completions import Texts, each_text
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.api.wire import Json
from plimsoll.app import App
from plimsoll.core.events import Usage

MOST_INPUTS = 2048
_IDS_TAKEN = (
    "The token ids were taken as this model's own. Those of another tokenizer give meaningless vectors: "
    "send text instead (in LangChain, check_embedding_ctx_length=False)."
)


class EmbeddingRequest(Body):
    input: Texts
    model: str | None = Field(None, description="An embedding model's name. Any other means the default one.")
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, ge=1, description="Keep this many, and scale to length 1 again.")
    input_type: Literal["query", "document"] | None = Field(None, description="Picks the model's own prefix.")


def embed(app: App, call: Call, body: EmbeddingRequest) -> Json:
    inputs = each_text(body.input, "input")
    if len(inputs) > MOST_INPUTS:
        raise ApiError(f"There are {len(inputs)} inputs. Send at most {MOST_INPUTS} at once.", param="input")
    if not isinstance(inputs[0], str):
        call.notice(_IDS_TAKEN)
    embedded = app.embeddings.embed(inputs, body.model, call.cancelled, body.input_type)
    call.visit.model = embedded.model
    call.visit.usages.append(Usage(prompt_tokens=embedded.tokens))
    vectors, width = embedded.vectors, embedded.vectors.shape[1]
    if body.dimensions and body.dimensions > width:
        raise ApiError(f"{embedded.model} has only {width} dimensions. Ask for no more.", param="dimensions")
    if body.dimensions and body.dimensions < width:
        vectors = vectors[:, : body.dimensions]
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        vectors = (vectors / lengths).astype(np.float32, copy=False)
    packed = body.encoding_format == "base64"
    written = [
        base64.b64encode(row.astype("<f4").tobytes()).decode() if packed else row.tolist() for row in vectors
    ]
    return {
        "object": "list",
        "model": embedded.model,
        "data": [
            {"object": "embedding", "index": index, "embedding": one} for index, one in enumerate(written)
        ],
        "usage": {"prompt_tokens": embedded.tokens, "total_tokens": embedded.tokens},
    } | ({"notices": call.visit.notices} if call.visit.notices else {})
