#include "postgres.h"

#include <ctype.h>

#include "queue/custom.h"

/*
 * Words that claim_sql may not have outside parentheses. They limit its rows, return a result, or
 * begin a second statement, which in T-SQL needs no semicolon.
 */
static const char *const forbidden_words[] = {"SELECT", "INSERT",    "UPDATE",  "DELETE",
                                              "MERGE",  "EXEC",      "EXECUTE", "TOP",
                                              "OUTPUT", "RETURNING", ";"};

static void
refuse(const char *detail)
{
	ereport(
	    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	    errmsg("claim_sql must be one plain UPDATE or DELETE"), errdetail("%s", detail),
	    errhint("Write it like UPDATE orders SET status = 'DONE' WHERE status = 'NEW'. The keys "
	            "of the rows that poll_query read are added to its WHERE clause."));
}

/* Return the token after a name, which may be qualified. */
static const Token *
skip_name(const Token *token)
{
	while (token_is_name(token) && token_is(token + 1, "."))
		for (token++; token_is(token, ".");)
			token++;
	return token_is_name(token) ? token + 1 : token;
}

/* Return the SQL text of the tokens from first up to end. */
static char *
text_of(const Token *first, const Token *end)
{
	Statement *text = statement_make("", 0);

	span_append(text, (Span){first, end}, NULL, NULL);
	return text->sql.data + strspn(text->sql.data, " ");
}

/* Given the token after a table's name, return the table's alias, or NULL. */
static const Token *
alias_at(const Token *token)
{
	static const char *const clauses[] = {"SET", "WHERE", "WITH", "FROM", "USING"};

	token += token_is(token, "AS");
	for (size_t i = 0; i < lengthof(clauses); i++)
		if (token_is(token, clauses[i]))
			return NULL;
	return token_is_name(token) ? token : NULL;
}

/* Return the table that the target names. In T-SQL's UPDATE q ... FROM orders q, it is an alias. */
static char *
resolve_alias(const Token *target, const Token *end)
{
	for (const Token *token = target + 1; token < end; token++)
	{
		const Token *after = skip_name(token + 1);
		const Token *alias = alias_at(after);

		if (token->depth == 0 && (token_is(token, "FROM") || token_is(token, "JOIN")) && alias &&
		    pg_strcasecmp(token_name(alias), token_name(target)) == 0)
			return text_of(token + 1, after);
	}
	return text_of(target, target + 1);
}

/* Return the statement's own WHERE, or end if it has none. Raises for anything not allowed. */
static const Token *
find_where(const Token *first, const Token *end)
{
	const Token *where = end;

	for (const Token *token = first + 1; token < end; token++)
	{
		if (token->kind == TOKEN_PLACEHOLDER)
			refuse(psprintf("It has the placeholder %s.", token_name(token)));
		if (token->depth > 0 || token_is(token - 1, "."))
			continue;
		for (size_t i = 0; i < lengthof(forbidden_words); i++)
			if (token_is(token, forbidden_words[i]) && !token_is(token + 1, "="))
				refuse(psprintf("It goes on with \"%s\".", token_name(token)));
		if (token_is(token, "WHERE") && where == end)
			where = token;
	}
	return where;
}

CustomClaim *
custom_claim_parse(const char *text, Syntax syntax)
{
	CustomClaim *claim = palloc(sizeof(CustomClaim));
	const Token *first = lex(text, syntax, "claim_sql");
	const Token *end = first;
	const Token *target, *after, *alias, *where;

	if (!token_is(first, "UPDATE") && !token_is(first, "DELETE"))
		refuse("It starts with neither.");
	while (end->kind != TOKEN_END)
		end++;
	while (token_is(end - 1, ";"))
		end--;
	where = find_where(first, end);

	target = first + 1;
	target += token_is(target, "FROM");
	target += token_is(target, "ONLY");
	if ((after = skip_name(target)) == target)
		refuse("It names no table.");
	alias = alias_at(after);
	claim->table = syntax == SYNTAX_TSQL && after == target + 1 ? resolve_alias(target, where)
	                                                            : text_of(target, after);
	claim->qualifier = alias ? text_of(alias, alias + 1) : text_of(after - 1, after);
	claim->action = (Span){first, where};
	claim->condition = (Span){where + (where < end), end};
	return claim;
}

List *
custom_order(const UserQuery *poll)
{
	static const char *const endings[] = {"LIMIT", "OFFSET", "FETCH", "FOR"};
	const Token *token = poll->order.first;
	List *order = NIL;

	if (token == poll->order.end)
		return NIL;
	for (token++; order == NIL || token_is(token, ",");)
	{
		const Token *name = skip_name(token + 1) - 1;

		if (name == token || isdigit((unsigned char) name->start[0]))
			break;
		token = name + 1 + (token_is(name + 1, "ASC") || token_is(name + 1, "DESC"));
		order = lappend(order, text_of(name, token));
	}
	for (size_t i = 0; i < lengthof(endings); i++)
		if (token == poll->order.end || token_is(token, endings[i]))
			return order;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("the ORDER BY of poll_query is not a list of column names"),
	        errhint("Select each expression as a column, and name it in order_by."));
}
