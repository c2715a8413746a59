/* The request body of an alert in the formats of Slack and Teams. */
#include "postgres.h"

#include "utils/json.h"

#include "alert/alert.h"

/* Written as a JSON escape, since the database's encoding may not have this character. */
#define ZERO_WIDTH_SPACE "\\u200b"

/*
 * Whether a mention, a link or a card's date function starts here. Chat servers act on a bare
 * @name, address or Markdown link unless a zero-width space breaks it up.
 */
static bool
begins_markup(const char *text)
{
	static const char *const starts[] = {"@", "://", "www.", "](", "{{"};

	for (size_t i = 0; i < lengthof(starts); i++)
	{
		if (pg_strncasecmp(text, starts[i], strlen(starts[i])) == 0)
			return true;
	}
	return false;
}

/* Return the message as a JSON string, with all such markup broken up. */
static char *
quote_inert(const char *message)
{
	StringInfo quoted = makeStringInfo();
	StringInfo inert = makeStringInfo();

	escape_json(quoted, message);
	for (const char *c = quoted->data; *c; c++)
		appendStringInfo(inert, "%c%s", *c, begins_markup(c) ? ZERO_WIDTH_SPACE : "");
	return inert->data;
}

char *
body_for_slack(const char *message)
{
	StringInfo body = makeStringInfo();

	appendStringInfoString(body, "{\"text\": ");
	for (const char *c = quote_inert(message); *c; c++)
	{
		if (*c == '&')
			appendStringInfoString(body, "&amp;");
		else if (*c == '<')
			appendStringInfoString(body, "&lt;");
		else if (*c == '>')
			appendStringInfoString(body, "&gt;");
		else
			appendStringInfoChar(body, *c);
	}
	appendStringInfoString(body, ", \"mrkdwn\": false, \"parse\": \"none\","
	                             " \"unfurl_links\": false, \"unfurl_media\": false}");
	return body->data;
}

/* The text is a TextRun, since a TextBlock would read it as Markdown. */
char *
body_for_teams(const char *message)
{
	return psprintf(
	    "{\"type\": \"message\", \"attachments\": [{"
	    "\"contentType\": \"application/vnd.microsoft.card.adaptive\", \"contentUrl\": null, "
	    "\"content\": {\"$schema\": \"http://adaptivecards.io/schemas/adaptive-card.json\", "
	    "\"type\": \"AdaptiveCard\", \"version\": \"1.2\", \"body\": [{"
	    "\"type\": \"RichTextBlock\", \"inlines\": [{\"type\": \"TextRun\", \"text\": %s}]}]}}]}",
	    quote_inert(message));
}
