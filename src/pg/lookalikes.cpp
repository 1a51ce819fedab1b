#include "pg/lookalikes.h"

#include "pg/postgres.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <parser/scanner.h>
}

namespace strata::pg {
namespace {

struct Lookalike {
    pg_wchar first;
    pg_wchar last;
    const char* name;
    const char* replacement;
};

constexpr Lookalike kLookalikes[] = {
    {0x00A0, 0x00A0, "a no-break space", "a plain space"},
    {0x00AD, 0x00AD, "a soft hyphen", "nothing"},
    {0x2000, 0x200A, "a typographic space", "a plain space"},
    {0x200B, 0x200B, "a zero-width space", "nothing"},
    {0x200E, 0x200F, "a direction mark", "nothing"},
    {0x2010, 0x2015, "a typographic dash", "- or --"},
    {0x2018, 0x201B, "a typographic single quote", "a straight quote (')"},
    {0x201C, 0x201F, "a typographic double quote", "a straight quote (\")"},
    {0x2028, 0x2029, "a line or paragraph separator", "a plain line break"},
    {0x202A, 0x202E, "a direction mark", "nothing"},
    {0x202F, 0x202F, "a narrow no-break space", "a plain space"},
    {0x2060, 0x2060, "a word joiner", "nothing"},
    {0x2212, 0x2212, "a typographic minus", "-"},
    {0x3000, 0x3000, "an ideographic space", "a plain space"},
    {0xFEFF, 0xFEFF, "a byte order mark", "nothing"},
};

// The scanner returns this as a token of its own, unless it is within quotes or a comment.
constexpr char kStandIn = '\x01';

struct Character {
    pg_wchar code;
    int bytes;
};

// The code is 0 if it is not known. Latin-1's bytes are their own codes.
Character character_at(const char* text) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text);
    const int length = pg_utf_mblen(bytes);
    if (may_hold_utf8() && strnlen(text, length) == static_cast<std::size_t>(length) &&
        pg_utf8_islegal(bytes, length)) {
        return {utf8_to_unicode(bytes), length};
    }
    return {GetDatabaseEncoding() == PG_LATIN1 ? pg_wchar{*bytes} : 0, 1};
}

const Lookalike* find_lookalike(pg_wchar code) {
    const Lookalike* found = std::ranges::find_if(kLookalikes, [&](const Lookalike& each) {
        return each.first <= code && code <= each.last;
    });
    return found == std::end(kLookalikes) ? nullptr : found;
}

// A copy with stand-ins for the lookalikes, at the same offsets. Null if there are none.
char* with_stand_ins(const char* sql) {
    char* copy = nullptr;
    for (std::size_t at = 0; sql[at] != '\0';) {
        const Character character = character_at(sql + at);
        if (character.code > 0x7F && find_lookalike(character.code) != nullptr) {
            copy = copy == nullptr ? pstrdup(sql) : copy;
            memset(copy + at, kStandIn, character.bytes);
        }
        at += character.bytes;
    }
    return copy;
}

} // namespace

bool may_hold_utf8() {
    return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII;
}

void refuse_lookalikes(const char* sql) {
    const char* marked = with_stand_ins(sql);
    if (marked == nullptr) {
        return;
    }
    core_yy_extra_type state;
    core_YYSTYPE value;
    int at = 0;
    core_yyscan_t scanner = scanner_init(marked, &state, &ScanKeywords, ScanKeywordTokens);
    state.escape_string_warning = false; // the parser will give it
    while (const int token = core_yylex(&value, &at, scanner)) {
        const pg_wchar code = character_at(sql + at).code;
        if (const Lookalike* found = token == kStandIn ? find_lookalike(code) : nullptr) {
            ereport(
                ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                errmsg("the query has the character U+%04X outside quotes", code),
                errhint("It is %s. Replace it with %s, or put a name that has it in double quotes.",
                        found->name, found->replacement),
                errposition(pg_mbstrlen_with_len(sql, at) + 1));
        }
    }
    scanner_finish(scanner);
}

} // namespace strata::pg
