#include "formats/xml_file.h"

#include "base/mapped_file.h"

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <limits.h>
#include <math.h>

static bool parse(const char *path, struct xml_file *file, sieve_error *error)
{
    AUTO(mapped_file) contents = {0};
    TRY(mapped_file_open(path, &contents, error));
    xmlInitParser();
    file->document =
        xmlReadMemory(contents.bytes, contents.size < INT_MAX ? (int)contents.size : 0, NULL, NULL,
                      XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    if (!file->document) {
        const xmlError *fault = xmlGetLastError();
        return FAIL(error, SIEVE_BAD_INPUT, "line %d is not well-formed XML; repair it",
                    fault ? fault->line : 1);
    }
    file->context = xmlXPathNewContext(file->document);
    return file->context || FAIL(error, SIEVE_NO_MEMORY, "out of memory");
}

bool xml_file_open(const char *path, struct xml_file *file, sieve_error *error)
{
    if (parse(path, file, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}

void xml_file_free(struct xml_file *file)
{
    xmlXPathFreeContext(file->context);
    xmlFreeDoc(file->document);
}

void xml_file_set_number(const struct xml_file *file, const char *name, double value)
{
    xmlXPathRegisterVariable(file->context, (const xmlChar *)name, xmlXPathNewFloat(value));
}

void xml_file_set_text(const struct xml_file *file, const char *name, const char *value)
{
    xmlXPathRegisterVariable(file->context, (const xmlChar *)name, xmlXPathNewCString(value));
}

static xmlXPathObject *evaluate(const struct xml_file *file, xmlNode *from, const char *expression)
{
    return xmlXPathNodeEval(from ? from : xmlDocGetRootElement(file->document),
                            (const xmlChar *)expression, file->context);
}

double xml_file_number(const struct xml_file *file, xmlNode *from, const char *expression)
{
    xmlXPathObject *found = evaluate(file, from, expression);
    const double number = found ? xmlXPathCastToNumber(found) : NAN;
    xmlXPathFreeObject(found);
    return number;
}

xmlNode *xml_file_node(const struct xml_file *file, xmlNode *from, const char *expression)
{
    xmlXPathObject *found = evaluate(file, from, expression);
    xmlNode *node = found ? xmlXPathNodeSetItem(found->nodesetval, 0) : NULL;
    xmlXPathFreeObject(found);
    return node;
}

const char *xml_value(const xmlAttr *attribute)
{
    const xmlNode *text =
        attribute && attribute->type == XML_ATTRIBUTE_NODE ? attribute->children : NULL;
    return text && text->content ? (const char *)text->content : "";
}

const char *xml_attribute(const xmlNode *node, const char *name)
{
    return xml_value(xmlHasProp(node, (const xmlChar *)name));
}
