/* Recognizes the defaults that mean the same on every server. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dialect/design.h"

/* The tokens of a default, without its parentheses and casts. */
static List *
bare_tokens(const Token *token)
{
	List *tokens = NIL;

	while (token->kind != TOKEN_END)
	{
		if (token_is(token, "::"))
		{
			int depth = token->depth;

			/* A type's name is words and dots, with anything in parentheses or brackets. */
			for (token++; token_is_name(token) || token->depth > depth ||
			              token_in(token, ".", "(", "[", "]") ||
			              (token_is(token, ")") && token->depth >= depth);
			     token++)
				if (token_is(token, "AT"))
					break;
			continue;
		}
		if (!token_in(token, "(", ")"))
			tokens = lappend(tokens, unconstify(Token *, token));
		token++;
	}
	return tokens;
}

static char *
join_tokens(const List *tokens)
{
	StringInfo text = makeStringInfo();

	foreach_ptr (Token, token, tokens)
		appendBinaryStringInfo(text, token->start, token->length);
	return text->data;
}

/* Returns the text of a plain string, 'it''s' or N'it''s', or NULL for anything else. */
static char *
read_string(const char *sql)
{
	StringInfo text = makeStringInfo();

	sql += *sql == 'N';
	if (*sql++ != '\'')
		return NULL;
	for (; *sql && (*sql != '\'' || *++sql == '\''); sql++)
		appendStringInfoChar(text, *sql);
	return *sql ? NULL : text->data;
}

static bool
is_number(const char *sql)
{
	char *end;

	(void) strtod(sql, &end);
	return sql[0] && !*end && strspn(sql, "+-.0123456789eE") == strlen(sql);
}

/* Whether any cast is to a type whose name starts with one of these words. */
static bool
casts_to_one_of(const Token *token, const char *const *types)
{
	for (; token->kind != TOKEN_END; token++)
		if (token_is(token, "::") && token_is_one_of(token + 1, types))
			return true;
	return false;
}

#define casts_to(tokens, ...) casts_to_one_of(tokens, (const char *const[]){__VA_ARGS__, NULL})

Default
default_parse(const Dialect *dialect, const char *expression, const Column *column)
{
	const Token *all = lex(expression ? expression : "", dialect->syntax, "a default");
	List *tokens = bare_tokens(all);
	char *sql = join_tokens(tokens);
	const Token whole = {sql, TOKEN_WORD, .length = (int) strlen(sql)};

	/* Text that is cast to a time is read anew for each row, as in ('now'::text)::date. */
	bool is_read_late =
	    casts_to(all, "text", "character") && casts_to(all, "date", "time", "timestamp");

	if (!expression || (list_length(tokens) == 2 && token_is(linitial(tokens), "nextval")))
		return (Default){.kind = DEFAULT_COUNTER};
	if (read_string(sql) && !is_read_late)
		return (Default){DEFAULT_CONSTANT, read_string(sql)};
	if (is_number(sql) || token_in(&whole, "true", "false"))
		return (Default){DEFAULT_CONSTANT, sql};

	/* Today's date is the same as the clock only in a column that drops the time of day. */
	if (column->wire != DATEOID && (token_is(&whole, "CURRENT_DATE") || casts_to(all, "date")))
		return (Default){.kind = DEFAULT_OTHER};
	if (token_in(&whole, "now", "'now'", "CURRENT_TIMESTAMP", "CURRENT_DATE", "LOCALTIMESTAMP",
	             "clock_timestamp", "statement_timestamp", "transaction_timestamp", "getdate",
	             "sysdatetime", "sysdatetimeoffset"))
		return (Default){.kind = DEFAULT_CLOCK};
	if (token_in(&whole, "getutcdate", "sysutcdatetime", "nowATTIMEZONE'utc'", "timezone'utc',now"))
		return (Default){.kind = DEFAULT_UTC_CLOCK};
	if (token_in(&whole, "gen_random_uuid", "uuid_generate_v4", "public.uuid_generate_v4", "uuidv4",
	             "newid", "newsequentialid"))
		return (Default){.kind = DEFAULT_NEW_UUID};
	return (Default){.kind = DEFAULT_OTHER};
}
