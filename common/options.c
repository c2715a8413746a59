#include <stdlib.h>
#include <string.h>

#include "options.h"

#define DATABASES (FOR_POSTGRESQL | FOR_SQLSERVER)
#define ALL (DATABASES | FOR_HTTP)
#define LIBPQ (FOR_POSTGRESQL | IS_LIBPQ)
#define BOOLEAN "true, false"
#define TLS_VERSIONS "TLSv1, TLSv1.1, TLSv1.2, TLSv1.3"

const OptionSpec connection_option_specs[OPTION_COUNT] = {
    [OPTION_DRIVER] = {"driver", ALL,
                       .choices = DRIVER_POSTGRESQL ", " DRIVER_SQLSERVER ", " DRIVER_HTTP},
    [OPTION_HOST] = {"host", .flags = DATABASES | IS_LIBPQ},
    [OPTION_PORT] = {"port", .flags = DATABASES | IS_LIBPQ},
    [OPTION_DBNAME] = {"dbname", .flags = DATABASES | IS_LIBPQ},
    [OPTION_CA_FILE] = {"ca_file", ALL | IS_SUPERUSER, .harmless = SYSTEM_CA},

    /* In seconds, seconds and milliseconds, as the URL keywords that they come from. */
    [OPTION_CONNECT_TIMEOUT] = {"connect_timeout", .flags = ALL | IS_NUMBER},
    [OPTION_IO_TIMEOUT] = {"io_timeout", .flags = ALL | IS_NUMBER},
    [OPTION_LOCK_TIMEOUT] = {"lock_timeout", .flags = DATABASES | IS_NUMBER},

    [OPTION_USER] = {"user", .flags = ALL | IS_LIBPQ | IS_SECRET},
    [OPTION_PASSWORD] = {"password", .flags = ALL | IS_LIBPQ | IS_SECRET},
    [OPTION_PASSWORD_FILE] = {"password_file", .flags = ALL | IS_SECRET | IS_SUPERUSER},
    [OPTION_PASSWORD_ENV] = {"password_env", .flags = ALL | IS_SECRET | IS_SUPERUSER},
    [OPTION_SERVER_IDENTITY] = {"server_identity", FOR_POSTGRESQL | IS_SECRET | IS_SUPERUSER,
                                BOOLEAN, "false"},
    [OPTION_URL] = {"url", .flags = FOR_HTTP | IS_SECRET},
    [OPTION_HEADERS] = {"headers", .flags = FOR_HTTP | IS_SECRET},

    [OPTION_INSTANCE] = {"instance", .flags = FOR_SQLSERVER},
    [OPTION_ENCRYPT] = {"encrypt", FOR_SQLSERVER, .choices = BOOLEAN},
    [OPTION_TRUST_SERVER_CERTIFICATE] = {"trust_server_certificate", FOR_SQLSERVER,
                                         .choices = BOOLEAN},
    [OPTION_INTEGRATED_SECURITY] = {"integrated_security", FOR_SQLSERVER | IS_SUPERUSER, BOOLEAN,
                                    "false"},
    [OPTION_SERVER_SPN] = {"server_spn", .flags = FOR_SQLSERVER | IS_SUPERUSER},
    [OPTION_READ_ONLY_INTENT] = {"read_only_intent", FOR_SQLSERVER, .choices = BOOLEAN},
    [OPTION_APPLICATION_NAME] = {"application_name", .flags = FOR_SQLSERVER},
    [OPTION_PACKET_SIZE] = {"packet_size", .flags = FOR_SQLSERVER | IS_NUMBER},

    [OPTION_SEARCH_PATH] = {"search_path", .flags = FOR_POSTGRESQL},
    [OPTION_HOSTADDR] = {"hostaddr", .flags = LIBPQ},
    [OPTION_OPTIONS] = {"options", .flags = LIBPQ},
    [OPTION_SERVICE] = {"service", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_PASSFILE] = {"passfile", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_SSLMODE] = {"sslmode", LIBPQ,
                        .choices = "disable, allow, prefer, require, verify-ca, verify-full"},
    [OPTION_SSLNEGOTIATION] = {"sslnegotiation", LIBPQ, .choices = "postgres, direct"},
    [OPTION_SSLCERT] = {"sslcert", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_SSLKEY] = {"sslkey", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_SSLPASSWORD] = {"sslpassword", .flags = LIBPQ | IS_SECRET},
    [OPTION_SSLCERTMODE] = {"sslcertmode", LIBPQ, .choices = "disable, allow, require"},
    [OPTION_SSLCRL] = {"sslcrl", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_SSLCRLDIR] = {"sslcrldir", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_SSLSNI] = {"sslsni", LIBPQ, .choices = "0, 1"},
    [OPTION_SSL_MIN_PROTOCOL_VERSION] = {"ssl_min_protocol_version", LIBPQ,
                                         .choices = TLS_VERSIONS},
    [OPTION_SSL_MAX_PROTOCOL_VERSION] = {"ssl_max_protocol_version", LIBPQ,
                                         .choices = TLS_VERSIONS},
    [OPTION_CHANNEL_BINDING] = {"channel_binding", LIBPQ, .choices = "disable, prefer, require"},
    [OPTION_REQUIRE_AUTH] = {"require_auth", .flags = LIBPQ},
    [OPTION_REQUIREPEER] = {"requirepeer", .flags = LIBPQ},
    [OPTION_GSSENCMODE] = {"gssencmode", LIBPQ | IS_SUPERUSER, "disable, prefer, require",
                           "disable"},
    [OPTION_KRBSRVNAME] = {"krbsrvname", .flags = LIBPQ | IS_SUPERUSER},
    [OPTION_TARGET_SESSION_ATTRS] = {"target_session_attrs", LIBPQ,
                                     .choices = "any, read-write, read-only, primary, standby, "
                                                "prefer-standby"},
    [OPTION_LOAD_BALANCE_HOSTS] = {"load_balance_hosts", LIBPQ, .choices = "disable, random"},
    [OPTION_KEEPALIVES] = {"keepalives", .flags = LIBPQ | IS_NUMBER},
    [OPTION_KEEPALIVES_IDLE] = {"keepalives_idle", .flags = LIBPQ | IS_NUMBER},
    [OPTION_KEEPALIVES_INTERVAL] = {"keepalives_interval", .flags = LIBPQ | IS_NUMBER},
    [OPTION_KEEPALIVES_COUNT] = {"keepalives_count", .flags = LIBPQ | IS_NUMBER},
    [OPTION_TCP_USER_TIMEOUT] = {"tcp_user_timeout", .flags = LIBPQ | IS_NUMBER},
};

OptionId
option_named(const char *name)
{
	OptionId id = 0;

	while (id < OPTION_COUNT && strcmp(connection_option_specs[id].name, name) != 0)
		id++;
	return id;
}

bool
option_is(const ConnectionOptions *options, OptionId id, const char *value)
{
	return options->value[id] && strcmp(options->value[id], value) == 0;
}

int
option_number(const ConnectionOptions *options, OptionId id, int fallback)
{
	return options->value[id] ? (int) strtol(options->value[id], NULL, 10) : fallback;
}
