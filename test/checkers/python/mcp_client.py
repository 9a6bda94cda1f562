"""Calls all six tools through the Python MCP SDK, which checks each result against its output schema.

usage: mcp_client.py IMAGE_PATH SERVER_COMMAND...
Prints the tool names, results and progress messages as JSON.
"""

import asyncio
import json
import os
import sys

from jsonschema import Draft202012Validator
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(image_path, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        for tool in tools:
            Draft202012Validator.check_schema(tool.inputSchema)
            Draft202012Validator.check_schema(tool.outputSchema)
        results, progress = {}, []

        async def on_progress(done, total, message):
            progress.append(message)

        async def call_tool(name, **arguments):
            reply = await session.call_tool(name, arguments, progress_callback=on_progress)
            assert not reply.isError, reply.content
            results[name] = reply.structuredContent
            return reply.structuredContent

        first_finding = (await call_tool("scan_image", image_path=image_path))["findings"][0]
        for name in ("detect_record", "inspect_mft", "inspect_usnjrnl"):
            await call_tool(name, image_path=image_path, mft_record=first_finding["record"])
        await call_tool("verify_leaf", leaf=first_finding["leaf"])
        await call_tool("verify_db")
        unknown_argument_reply = await session.call_tool("verify_db", {"verdict": "clean"})
    tool_names = [tool.name for tool in tools]
    output = {"listed": tool_names, "results": results, "progress": progress, "refused": unknown_argument_reply.isError}
    json.dump(output, sys.stdout)


asyncio.run(main(*sys.argv[1:]))
