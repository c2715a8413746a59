#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sqlserver.h"

#define SECTION "SQL Server"
#define DEFAULT_PORT 1433

/* Above 16,383 SQL Server refuses to encrypt. */
#define DEFAULT_PACKET_SIZE 16000

#define PATH_OF_FILE "/proc/self/fd/%d"

static bool
verifies_certificate(const ConnectionOptions *options)
{
	return !option_is(options, OPTION_ENCRYPT, "false") &&
	       !option_is(options, OPTION_TRUST_SERVER_CERTIFICATE, "true");
}

/* As in Microsoft's drivers, a port spares the question to the browser service. */
static bool
asks_browser(const ConnectionOptions *options)
{
	return options->value[OPTION_INSTANCE] && !options->value[OPTION_PORT];
}

/* The path goes in by its descriptor, since FreeTDS cuts a value at ";", "#" or 255 bytes. */
static void
add_ca_file(Buffer *config, const char *path)
{
	if (!path || strcmp(path, SYSTEM_CA) == 0)
	{
		buffer_printf(config, "ca file = system\n");
		return;
	}

	int file = open(path, O_RDONLY);

	if (file < 0)
		fail("58P01", "could not read the CA file \"%s\": %s", path, strerror(errno));
	buffer_printf(config, "ca file = " PATH_OF_FILE "\n", file);
}

/* The extension has checked that these values hold nothing that means something in this file. */
static void
write_config(Buffer *config, const ConnectionOptions *options)
{
	buffer_printf(config,
	              "[" SECTION "]\nhost = %s\ntds version = 7.4\nclient charset = UTF-8\n"
	              "use utf-16 = yes\nuse ntlmv2 = yes\nenable tls v1 = no\n",
	              options->value[OPTION_HOST]);

	if (asks_browser(options))
		buffer_printf(config, "instance = %s\n", options->value[OPTION_INSTANCE]);
	else
		buffer_printf(config, "port = %d\n", option_number(options, OPTION_PORT, DEFAULT_PORT));
	if (options->value[OPTION_SERVER_SPN])
		buffer_printf(config, "spn = %s\n", options->value[OPTION_SERVER_SPN]);

	/* "request" still protects the password, which "off" would not. */
	buffer_printf(config, "encryption = %s\n",
	              option_is(options, OPTION_ENCRYPT, "false") ? "request" : "require");
	if (verifies_certificate(options))
	{
		buffer_printf(config, "check certificate hostname = yes\n");
		add_ca_file(config, options->value[OPTION_CA_FILE]);
	}
}

/* A file is the only way to tell db-lib about TLS. Having found its section, it reads no other. */
static void
use_private_config(const ConnectionOptions *options)
{
	Buffer config = {0};
	char path[64];
	int file = memfd_create("freetds.conf", 0);

	write_config(&config, options);
	snprintf(path, sizeof(path), PATH_OF_FILE, file);
	if (file < 0 || write(file, config.data, config.size) != (ssize_t) config.size ||
	    access(path, R_OK) != 0)
		fail("58030", "could not hand FreeTDS its settings: %s", strerror(errno));
	dbsetifile(path);
	buffer_free(&config);
}

/* FreeTDS reports a name that it cannot resolve as a server that is down. */
static void
check_host(const char *host)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *addresses;
	int error = getaddrinfo(host, NULL, &hints, &addresses);

	if (error)
		fail("08001", "could not translate host name \"%s\": %s", host, gai_strerror(error));
	else
		freeaddrinfo(addresses);
}

static void
set_login_text(LOGINREC *login, int field, const char *value)
{
	if (value && dbsetlname(login, value, field) != SUCCEED)
		fail("22023", "FreeTDS refused the user, password, database or application name");
}

static LOGINREC *
make_login(const ConnectionOptions *options, int flags)
{
	LOGINREC *login = dblogin();
	const char *application = options->value[OPTION_APPLICATION_NAME];

	if (!application)
		application = flags & OPEN_READER ? WIRE_READER_NAME : WIRE_WRITER_NAME;

	/* With no user FreeTDS tries Kerberos, and with DOMAIN\user it speaks NTLM. */
	if (!option_is(options, OPTION_INTEGRATED_SECURITY, "true"))
	{
		set_login_text(login, DBSETUSER, options->value[OPTION_USER]);
		set_login_text(login, DBSETPWD, options->value[OPTION_PASSWORD]);
	}
	set_login_text(login, DBSETDBNAME, options->value[OPTION_DBNAME]);
	set_login_text(login, DBSETAPP, application);
	DBSETLCHARSET(login, "UTF-8");
	DBSETLPACKET(login, option_number(options, OPTION_PACKET_SIZE, DEFAULT_PACKET_SIZE));
	DBSETLREADONLY(login, option_is(options, OPTION_READ_ONLY_INTENT, "true"));
	BCP_SETL(login, true);
	return login;
}

/* FreeTDS gives no reason when TLS fails, but it would have reported a broken link or a refusal. */
static void
explain_handshake(const ConnectionOptions *options)
{
	if (option_is(options, OPTION_ENCRYPT, "false"))
		fail("08001", "the server did not complete the login");
	else if (!fail("28000", "could not set up an encrypted connection"))
		return;
	else if (!verifies_certificate(options))
		fail_add(ERROR_FIELD_DETAIL, "The server does not offer TLS 1.1 or later.");
	else
	{
		fail_add(ERROR_FIELD_DETAIL,
		         "The server's certificate is not trusted, has expired or is for "
		         "another host name; or the server does not offer TLS.");
		fail_add(ERROR_FIELD_HINT, "Name its authority with ca_file, or add "
		                           "trustServerCertificate=true to the URL to skip the check.");
	}
}

static void
explain_failure(const ConnectionOptions *options)
{
	LoginFailure failure = sqlserver_login_failure();
	const char *host = options->value[OPTION_HOST];
	const char *cause = failure.system_error > 0 ? strerror(failure.system_error) : "no answer";

	if (failure.number == SYBEFCON)
		explain_handshake(options);
	else if (!asks_browser(options))
		fail("08001", "could not connect to \"%s\", port %d: %s", host,
		     option_number(options, OPTION_PORT, DEFAULT_PORT), cause);
	else if (fail("08001", "could not connect to instance \"%s\" of \"%s\": %s",
	              options->value[OPTION_INSTANCE], host, cause))
		fail_add(ERROR_FIELD_HINT, "Check its name and that the SQL Server Browser answers on UDP "
		                           "port 1434, or give its port.");
}

DBPROCESS *
sqlserver_login(const ConnectionOptions *options, int flags)
{
	int timeout = option_number(options, OPTION_CONNECT_TIMEOUT, 0);

	if (dbinit() != SUCCEED)
		fail("58000", "could not start FreeTDS");
	sqlserver_catch_errors();
	check_host(options->value[OPTION_HOST]);
	use_private_config(options);

	LOGINREC *login = make_login(options, flags);

	/* The backend's own limit comes first, and has the better message. */
	dbsetlogintime(timeout > 0 ? timeout + 1 : 0);

	DBPROCESS *process = failed() ? NULL : tdsdbopen(login, SECTION, true);

	if (!process)
		explain_failure(options);
	dbloginfree(login);
	return failed() ? NULL : process;
}
