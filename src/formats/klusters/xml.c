#include "formats/klusters/xml.h"

#include "base/mapped_file.h"
#include "base/memory.h"

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#define SYSTEM "/parameters/acquisitionSystem/"
#define GROUP "/parameters/spikeDetection/channelGroups/group[$group]/"

/* 0 unless the XPath expression gives a number from 0 to `most`. */
static double evaluate(xmlXPathContext *context, const char *expression, double most)
{
    xmlXPathObject *found = xmlXPathEval((const xmlChar *)expression, context);
    const double number = found ? xmlXPathCastToNumber(found) : 0;
    xmlXPathFreeObject(found);
    return number >= 0 && number <= most ? number : 0;
}

static struct klusters_parameters extract(xmlXPathContext *context, int group)
{
    xmlXPathRegisterVariable(context, (const xmlChar *)"group", xmlXPathNewFloat(group));
    const int bits = (int)evaluate(context, SYSTEM "nBits", 64);
    const double volts = evaluate(context, SYSTEM "voltageRange div " SYSTEM "amplification", 1e6);
    return (struct klusters_parameters){
        .channels = (int)evaluate(context, "count(" GROUP "channels/channel)", INT_MAX),
        .samples = (int)evaluate(context, GROUP "nSamples", INT_MAX),
        .bits = bits,
        .sample_rate = evaluate(context, SYSTEM "samplingRate", 1e7),
        .microvolts = bits ? ldexp(1e6 * volts, -bits) : 0};
}

static bool parse(const char *path, int group, struct klusters_parameters *parameters,
                  sieve_error *error)
{
    AUTO(mapped_file) contents = {0};
    TRY(mapped_file_open(path, &contents, error));
    xmlInitParser();
    xmlDoc *document =
        xmlReadMemory(contents.bytes, contents.size < INT_MAX ? (int)contents.size : 0, NULL, NULL,
                      XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    if (!document) {
        const xmlError *fault = xmlGetLastError();
        return FAIL(error, SIEVE_BAD_INPUT, "line %d is not well-formed XML; repair it",
                    fault ? fault->line : 1);
    }
    xmlXPathContext *context = xmlXPathNewContext(document);
    const bool made = context;
    if (made)
        *parameters = extract(context, group);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
    return made || FAIL(error, SIEVE_NO_MEMORY, "out of memory");
}

bool klusters_xml_read(const char *path, int group, struct klusters_parameters *parameters,
                       sieve_error *error)
{
    *parameters = (struct klusters_parameters){0};
    if (access(path, F_OK) != 0 || parse(path, group, parameters, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}
