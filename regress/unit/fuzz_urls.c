/* No URL crashes a parser, and a password comes back whole and shows nowhere else. */
#include "connection/url/url.h"
#include "fuzz.h"

#define MARKER "SECRET"

static ParsedUrl url;

static const char *const starts[] = {"jdbc:sqlserver://h\\i:1;user=u",
                                     "jdbc:sqlserver://",
                                     "Server=tcp:h,1;UID=u",
                                     "postgresql://",
                                     "postgres://u:p@[::1]:5,h/d?",
                                     "jdbc:postgresql:",
                                     "host=h port=1 ",
                                     "https://",
                                     ""};

static const char *const pieces[] = {";",
                                     "=",
                                     "{",
                                     "}",
                                     "}}",
                                     "'",
                                     "\"",
                                     "\\",
                                     "@",
                                     ":",
                                     "/",
                                     "//",
                                     "?",
                                     "&",
                                     "%",
                                     "%4",
                                     "%41",
                                     "%00",
                                     "[",
                                     "]",
                                     ",",
                                     " ",
                                     "\n",
                                     "#",
                                     "+",
                                     "1",
                                     "0",
                                     "99999999999",
                                     "-1",
                                     "x",
                                     "\xC3\xA9",
                                     ";domain=",
                                     ";user=",
                                     ";password=",
                                     ";server=",
                                     ";socketTimeout=",
                                     ";encrypt=",
                                     ";trustStore=",
                                     ".pem",
                                     "*.",
                                     ";hostNameInCertificate=",
                                     ";instanceName=",
                                     "sslmode=",
                                     "ssl",
                                     "port=",
                                     "tcp:",
                                     "{password}"};

static bool
is_accepted(const char *text)
{
	char *copy = fuzz_exact_copy(text, strlen(text) + 1);
	bool accepted = url_parse(&url, copy) && options_check_all(&url.options, true, &url.refusal);

	free(copy);
	CHECK(url.used <= sizeof(url.text), text);
	CHECK(accepted || url.refusal.reason[strlen(url.refusal.reason) - 1] == '.', text);
	return accepted;
}

static void
try_any_text(void)
{
	static char text[MAX_URL_SIZE + 64];
	char *end = stpcpy(text, fuzz_pick(starts));

	for (size_t n = fuzz_below(200) ? fuzz_below(12) : MAX_URL_SIZE;
	     n > 0 && end - text < MAX_URL_SIZE - 8; n--)
		end = stpcpy(end, fuzz_pick(pieces));

	/* These two become lines of FreeTDS's settings. */
	if (is_accepted(text) && option_is(&url.options, OPTION_DRIVER, DRIVER_SQLSERVER))
	{
		const char *instance = url.options.value[OPTION_INSTANCE];

		CHECK(!strpbrk(url.options.value[OPTION_HOST], "\n;#= "), text);
		CHECK(!instance || !strpbrk(instance, "\n;#= "), text);
	}
}

static void
make_password(char *password)
{
	static const char characters[] = ";={}'\"\\@:/?&%[], #+1a";

	for (size_t n = fuzz_below(4); n > 0; n--)
		*password++ = characters[fuzz_below(sizeof(characters) - 1)];
	password = stpcpy(password, MARKER);
	for (size_t n = fuzz_below(4); n > 0; n--)
		*password++ = characters[fuzz_below(sizeof(characters) - 1)];
	*password = '\0';
}

static const struct
{
	const char *before;
	const char *after;
	const char *special; /* NULL: every character is percent-encoded */
	char escape;
} forms[] = {
    {"jdbc:sqlserver://h;user=u;password={", "};databaseName=d", "}", '}'},
    {"Server=h;UID=u;PWD=\"", "\";Database=d", "\"", '"'},
    {"Server=h;UID=u;PWD='", "';Database=d", "'", '\''},
    {"host=h password='", "' dbname=d", "'\\", '\\'},
    {"postgresql://u:", "@h/d", NULL, 0},
    {"jdbc:postgresql://h/d?password=", "&user=u", NULL, 0},
};

static void
try_password(bool escaped)
{
	size_t form = fuzz_below(sizeof(forms) / sizeof(*forms));
	char password[32];
	char text[256];
	char *end = stpcpy(text, forms[form].before);

	make_password(password);
	for (const char *c = password; *c; c++)
	{
		if (escaped && forms[form].special && strchr(forms[form].special, *c))
			*end++ = forms[form].escape;
		end += sprintf(end, escaped && !forms[form].special ? "%%%02x" : "%c", *c);
	}
	stpcpy(end, forms[form].after);

	bool accepted = is_accepted(text);

	if (escaped)
		CHECK(accepted && option_is(&url.options, OPTION_PASSWORD, password) &&
		          option_is(&url.options, OPTION_DBNAME, "d"),
		      text);
	CHECK(accepted || !strstr(url.refusal.reason, MARKER), text);
	for (OptionId id = 0; accepted && id < OPTION_COUNT; id++)
		if (url.options.value[id] && !(connection_option_specs[id].flags & IS_SECRET))
			CHECK(!strstr(url.options.value[id], MARKER), text);
}

int
main(int argc, char **argv)
{
	for (long round = fuzz_start(argc, argv, 20000); round > 0; round--)
	{
		try_any_text();
		try_password(true);
		try_password(false);
	}
	return 0;
}
