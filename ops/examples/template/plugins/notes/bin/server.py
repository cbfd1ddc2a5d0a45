#!/usr/bin/env python3
"""A notebook as a stdio MCP server. The notes are in PLUGIN_DATA, so they survive updates of the plugin."""

import json
import os
import sqlite3
import sys

PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


def add_note(notebook, text):
    """Save one fact for later conversations."""
    return f"Saved as note {notebook.execute('INSERT INTO notes (text) VALUES (?)', [text]).lastrowid}."


def search_notes(notebook, query):
    """Find the 20 newest notes that hold every word of the query. An empty query matches all."""
    words = query.casefold().split()
    found = [
        f"{number} ({day}): {text}"
        for number, day, text in notebook.execute("SELECT number, day, text FROM notes ORDER BY number DESC")
        if all(word in text.casefold() for word in words)
    ]
    return "\n".join(found[:20]) or "No note matches."


def delete_note(notebook, number):
    """Delete a note by its number."""
    if not notebook.execute("DELETE FROM notes WHERE number = ?", [number]).rowcount:
        raise ValueError(f"there is no note {number}")
    return f"Deleted note {number}."


# Name: the function, and the name and JSON type of its one argument.
TOOLS = {
    "add_note": (add_note, "text", "string"),
    "search_notes": (search_notes, "query", "string"),
    "delete_note": (delete_note, "number", "integer"),
}


def describe(name):
    function, argument, kind = TOOLS[name]
    schema = {"type": "object", "properties": {argument: {"type": kind}}, "required": [argument]}
    return {"name": name, "description": function.__doc__, "inputSchema": schema}


def call(notebook, name, arguments):
    function, argument, kind = TOOLS[name]
    try:
        if type(arguments.get(argument)) is not {"string": str, "integer": int}[kind]:
            raise ValueError(f'"{argument}" must be of type {kind}')
        with notebook:
            return {"content": [{"type": "text", "text": function(notebook, arguments[argument])}]}
    except (ValueError, OverflowError, sqlite3.Error) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def answer(notebook, method, params):
    if method == "initialize":
        asked = params.get("protocolVersion")
        protocol = asked if asked in PROTOCOLS else PROTOCOLS[-1]
        server = {"name": "notes", "version": "1.0.0"}
        return {"result": {"protocolVersion": protocol, "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [describe(name) for name in TOOLS]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if params.get("name") not in TOOLS:
        return {"error": {"code": -32602, "message": "Unknown tool"}}
    return {"result": call(notebook, params["name"], params.get("arguments") or {})}


def main():
    notebook = sqlite3.connect(os.path.join(os.environ["PLUGIN_DATA"], "notes.db"))
    notebook.execute(
        "CREATE TABLE IF NOT EXISTS notes"
        " (number INTEGER PRIMARY KEY AUTOINCREMENT, day TEXT DEFAULT CURRENT_DATE, text TEXT)"
    )
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and "method" in request:  # a notification gets no reply
            reply = answer(notebook, request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
