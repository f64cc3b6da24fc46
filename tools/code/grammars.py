"""For each language that is parsed, what its grammar calls the parts of a program."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Grammar:
    """Each part is a list of tree-sitter's kinds of node, with spaces between them."""

    language: str
    functions: str
    types: str = ""
    values: str = ""
    """Constants and fields. Inside a function they are local, and do not count."""
    imports: str = ""
    comments: str = "comment"
    decorators: str = ""
    bindings: str = ""
    """They define a name only if they give it a function, as in `exports.load = () => {}`."""


_JAVASCRIPT = Grammar(
    "javascript",
    functions="function_declaration generator_function_declaration method_definition "
    "function_expression generator_function arrow_function",
    types="class_declaration class",
    values="variable_declarator field_definition",
    imports="import_statement",
    decorators="decorator",
    bindings="assignment_expression pair",
)
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    language="typescript",
    types="class_declaration class abstract_class_declaration interface_declaration "
    "type_alias_declaration enum_declaration",
    values="variable_declarator public_field_definition",
)
_C = Grammar(
    "c",
    functions="function_definition preproc_function_def",
    types="struct_specifier union_specifier enum_specifier type_definition",
    values="preproc_def init_declarator",
    imports="preproc_include",
)
_GRAMMARS = {
    ".py .pyi": Grammar(
        "python",
        functions="function_definition",
        types="class_definition",
        values="assignment",
        imports="import_statement import_from_statement future_import_statement",
        decorators="decorator",
    ),
    ".js .mjs .cjs .jsx": _JAVASCRIPT,
    ".ts .mts .cts": _TYPESCRIPT,
    ".tsx": replace(_TYPESCRIPT, language="tsx"),
    ".go": Grammar(
        "go",
        functions="function_declaration method_declaration func_literal",
        types="type_spec type_alias",
        values="const_spec var_spec",
        imports="import_declaration",
    ),
    ".rs": Grammar(
        "rust",
        functions="function_item macro_definition",
        types="struct_item enum_item union_item trait_item type_item impl_item",
        values="const_item static_item",
        imports="use_declaration",
        comments="line_comment block_comment",
        decorators="attribute_item",
    ),
    ".java": Grammar(
        "java",
        functions="method_declaration constructor_declaration",
        types="class_declaration interface_declaration enum_declaration record_declaration",
        values="field_declaration",
        imports="import_declaration",
        comments="line_comment block_comment",
    ),
    ".c": _C,
    ".h .cc .cpp .cxx .hpp": replace(
        _C,
        language="cpp",
        types=f"{_C.types} class_specifier",
        decorators="template_parameter_list",
    ),
    ".cs": Grammar(
        "csharp",
        functions="method_declaration constructor_declaration local_function_statement",
        types="class_declaration interface_declaration struct_declaration enum_declaration "
        "record_declaration",
        values="field_declaration property_declaration",
        imports="using_directive",
    ),
    ".rb": Grammar(
        "ruby", functions="method singleton_method", types="class module", values="assignment"
    ),
    ".php": Grammar(
        "php",
        functions="function_definition method_declaration",
        types="class_declaration interface_declaration trait_declaration enum_declaration",
        values="const_element",
        imports="namespace_use_declaration",
    ),
    ".kt": Grammar(
        "kotlin",
        functions="function_declaration",
        types="class_declaration object_declaration",
        values="property_declaration",
        imports="import_header",
        comments="line_comment multiline_comment",
    ),
    ".swift": Grammar(
        "swift",
        functions="function_declaration",
        types="class_declaration protocol_declaration",
        values="property_declaration",
        imports="import_declaration",
        comments="comment multiline_comment",
    ),
    ".lua": Grammar("lua", functions="function_declaration"),
    ".sh": Grammar("bash", functions="function_definition", values="variable_assignment"),
}
_BY_SUFFIX = {suffix: one for suffixes, one in _GRAMMARS.items() for suffix in suffixes.split()}


def grammar_for(name: str) -> Grammar | None:
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower())
