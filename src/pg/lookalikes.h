// Characters that web pages and word processors put in place of spaces, quotes and hyphens.
//
// PostgreSQL reads them as letters. That gives a syntax error at something invisible, or no error
// at all: with a no-break space after LEFT, "a LEFT JOIN b" is an inner join that renames a.
#pragma once

namespace strata::pg {

// Whether the database's text is UTF-8, or is passed through as the client sent it.
bool may_hold_utf8();

// A guarded body. Raises a syntax error at the first such character that is outside the strings,
// quoted names and comments of the SQL text.
void refuse_lookalikes(const char* sql);

} // namespace strata::pg
