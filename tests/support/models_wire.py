"""The three wire formats of the scripted model. Every reply uses the same number of tokens."""

import json
import time
import uuid

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100

_MESSAGES = {401: "Invalid credentials", 429: "The usage limit has been reached", 500: "Oops"}


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


class Messages:
    """Anthropic's, for Claude Code."""

    def whole(self, request, reply):
        block = {"type": "text", "text": reply.text}
        if reply.command or reply.tool:
            given = reply.arguments if reply.tool else {"command": reply.command}
            name = reply.tool or "Bash"
            block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": given}
        return {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def stream(self, request, reply):
        message = self.whole(request, reply)
        (block,) = message["content"]
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        opening = {**message, "content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": opening}
        yield {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        end = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}

    def failure(self, failure):
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(failure.status)
        error = {"type": kind or "api_error", "message": _MESSAGES[failure.status]}
        limit = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": failure.reset_at,
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
        }
        return limit if failure.reset_at else {}, {"type": "error", "error": error}


class Responses:
    """OpenAI's, for Codex, which always streams."""

    def stream(self, request, reply):
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
        if reply.command or reply.tool:
            given = {"cmd": reply.command, "yield_time_ms": 30_000}
            item = {
                "type": "function_call",
                "call_id": _id("call"),
                "name": reply.tool or "exec_command",
                "arguments": json.dumps(reply.arguments if reply.tool else given),
                **({"namespace": reply.namespace} if reply.namespace else {}),
            }
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        response = {"id": _id("resp"), "usage": {**usage, "total_tokens": sum(usage.values())}}
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": response}

    def failure(self, failure):
        error = {"type": "server_error", "message": _MESSAGES[failure.status]}
        if not failure.reset_at:
            return {}, {"error": error}
        limit = {"type": "usage_limit_reached", "plan_type": "pro", "resets_at": failure.reset_at}
        return {}, {"error": {**error, **limit}}


class ChatCompletions:
    """OpenAI's older one, for OMP and Hermes."""

    def whole(self, request, reply):
        message, reason = {"role": "assistant", "content": reply.text}, "stop"
        if reply.command or reply.tool:
            offered = [tool["function"]["name"] for tool in request["tools"]]
            name = reply.tool or ("bash" if "bash" in offered else "terminal")
            given = reply.arguments if reply.tool else {"command": reply.command}
            function = {"name": name, "arguments": json.dumps(given)}
            calls = [{"index": 0, "id": _id("call"), "type": "function", "function": function}]
            message, reason = {**message, "content": None, "tool_calls": calls}, "tool_calls"
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return {
            "id": _id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {**usage, "total_tokens": sum(usage.values())},
        }

    def stream(self, request, reply):
        whole = self.whole(request, reply)
        (choice,) = whole["choices"]
        chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
        yield {**chunk, "choices": [{"index": 0, "delta": choice["message"]}]}
        end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield {**chunk, "choices": [end]}
        yield {**chunk, "choices": [], "usage": whole["usage"]}
        yield "[DONE]"

    def failure(self, failure):
        _, error = Responses().failure(failure)
        wait = failure.reset_at and max(1, round(failure.reset_at - time.time()))
        # Without a time, OMP backs off for half a minute over a dozen silent tries.
        return {"Retry-After": wait} if wait else {"Retry-After-Ms": 1}, error


FORMATS = {
    "/v1/messages": Messages(),
    "/v1/responses": Responses(),
    "/v1/chat/completions": ChatCompletions(),
}
