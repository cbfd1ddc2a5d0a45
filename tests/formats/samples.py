"""Config files as people write them."""

JSON = [
    "{}",
    "{ }\n",
    " {}",
    "{\n}\n",
    '{"a":1,"plugins":{"x":true},"list":[1,2]}',
    '{"a": {}, "list": [ ]}\n',
    '{\n\t"plugins": {},\n\t"list": []\n}\n',
    '{\n    "plugins": {\n        "x": true\n    },\n    "list": ["a", "b",],\n}\n',
    '// top\n{ // open\n  "a": "// no /* no */", // after\n  /* b */ "b": [\n'
    "    1 // one\n    // more\n  ]\n}",
    '{\n  "plugins": {\n    // none yet\n  },\n  "list": [ /* none */ ],\n  "z": { // nor here\n  }\n}\n',
    '{ "a": 1\n, "b": {"c": "\\"}"}\n, "list": [[], {}] /* x\n y */\n}\n',
    '{"plugins": {"old": 1}, "n": NaN, "plugins": {"x": 1, "x": 2}}',
    '{\n  "é": "😀\\ud83d\\ude00",\n  "b": 1.50}',
]
TOML = [
    "",
    "\n",
    "# only a comment",
    'model = "o3" # why\n\n\n',
    '\n[plugins]\nenabled = []\n\n[plugins."x@y"]\nenabled = true\n# end\n',
    '[plugins]\nenabled = [\n  "a", # first\n  "b",\n  # "c",\n]\ndisabled = [ "x" ]\nmore = [ \n]\n',
    'plugins = { "a@b" = { enabled = true } }\nempty = {}\nwide = { }\ntight = {a=1,b.c=2,b.d=[1]}\n',
    "plugins.\"a@b\".enabled = true\nx = 1\nplugins . 'c@d' . enabled = false\n\n[t]\n  u.v = 1\n",
    '[plugins.a]\nx = 1\n[other]\ny = 1979-05-27 07:32:00Z\n[ plugins . "b\\u0041" ] # b\nx = nan\n',
    '[[hooks]]\nrun = "a"\n[hooks.env.deep]\nA = "1"\n\n[[hooks]]\nrun = "b"\n\n[last]\n',
    'text = """\n[not.a.table]\n# no "" \\""" comment""""\n'
    "raw = '''\nx = [''''\nm = [\n[1],\n[\"]\"]\n]\n",
]
YAML = [
    "",
    "# only a comment",
    "---\n",
    "{}\n",
    "model: x # why\nmcp_servers: {}\nlist: []\n\n# end\n",
    "mcp_servers:\n    a:\n        url: http://h/#x\n        args:\n"
    "        - one # 1\n        - -two\n# end\n",
    "mcp_servers: {a: {url: http://h:1/x}, b: [1, 2,], c: }\nwide: {\n  a: 1, # one\n  b: 2\n}\n",
    "base: &base\n  x: 1\nnothing:\ntilde: ~\nlist: &l\n  - a: 1\n    b: on\n  - - x\n  -\n",
    "a:\n  text: | # header\n    one\n    # not a comment\n\n  kept: |+\n    two\n\n"
    "b: 'x\n  # y'\nc: one\n  two\n",
    "---\n  a: 1\n  prompt: |\n    the end\n",
]


def variants(text):
    """The same file as saved by other editors."""
    for saved in dict.fromkeys([text, text.removesuffix("\n"), "\ufeff" + text.replace("\n", "\r\n")]):
        yield saved.encode()


FILES = [
    (format, content)
    for format, texts in [("json", JSON), ("toml", TOML), ("yaml", YAML)]
    for text in texts
    for content in variants(text)
]
