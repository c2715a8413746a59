/* What is posted for an alert. */
#ifndef TIDEMARK_BODY_H
#define TIDEMARK_BODY_H

/* A message for an incoming webhook of Slack, in which no text can mention, link or format. */
extern char *body_for_slack(const char *message);

#endif
