#include "ptx/lexer.hpp"
#include "ptx/syntax.hpp"

namespace kiln::simulator::syntax {
namespace {

class parser {
public:
    explicit parser(std::string_view source) : in_{source} {}

    module parse_module() {
        in_.expect(".version");
        in_.take();
        while (!in_.peek().empty()) parse_top_level();
        if (module_.target == 0) reject(in_.line(), "there is no .target directive");
        return std::move(module_);
    }

private:
    void parse_top_level() {
        const unsigned line = in_.line();
        if (in_.accept(".target")) {
            parse_target();
        } else if (in_.accept(".address_size")) {
            in_.expect("64");
        } else if (in_.accept(".file")) {
            const word index = in_.take_integer();
            const std::string_view quoted = in_.take();
            module_.source_files[index] = quoted.substr(1, quoted.size() - 2);
            in_.skip_rest_of(line);
        } else if (in_.accept(".section")) {
            in_.skip_past("}");
        } else if (in_.accept(".pragma")) {
            in_.skip_past(";");
        } else {
            parse_definition();
        }
    }

    void parse_target() {
        const unsigned line = in_.line();
        const std::string_view name = in_.take_name();
        if (!name.starts_with("sm_")) reject(line, "unknown target '", name, "'");
        std::from_chars(name.data() + 3, name.data() + name.size(), module_.target);
        while (in_.accept(",")) in_.take_name();
    }

    void parse_definition() {
        const bool is_extern = in_.accept(".extern");
        for (const std::string_view linkage : {".visible", ".weak", ".common"}) in_.accept(linkage);
        if (in_.peek() == ".entry" || in_.peek() == ".func") {
            module_.functions.push_back(parse_function());
        } else {
            parse_variables(module_.variables, is_extern);
        }
    }

    /// The part of a declaration before the name: `.global .align 8 .v2 .u32`.
    variable parse_variable_type() {
        variable declared;
        declared.line = in_.line();
        const auto space = in_.at_directive() ? space_named(in_.peek().substr(1)) : std::nullopt;
        if (!space) in_.unexpected("a declaration that the simulator supports");
        in_.take();
        declared.space = *space;
        word width = 1;
        while (in_.at_directive()) {
            const std::string_view attribute = in_.take().substr(1);
            if (const auto type = type_named(attribute)) {
                declared.type = *type;
            } else if (attribute == "align") {
                declared.alignment = in_.take_integer();
            } else if (attribute == "v2" || attribute == "v4") {
                width = attribute == "v2" ? 2 : 4;
            } else if (attribute == "attribute") {
                for (const std::string_view token : {"(", ".managed", ")"}) in_.expect(token);
                declared.is_managed = true;
            } else if (attribute == "ptr") {
                skip_pointee();
            } else {
                reject(declared.line, "the simulator does not support '.", attribute, "' in a declaration");
            }
        }
        declared.bytes = declared.type.bytes() * width;
        if (declared.bytes == 0) reject(declared.line, "a variable needs a type");
        declared.alignment = std::max(declared.alignment, declared.bytes);
        return declared;
    }

    /// What follows `.ptr` describes the memory pointed to, not the parameter.
    void skip_pointee() {
        while (in_.at_directive()) {
            if (in_.take() == ".align") in_.take_integer();
        }
    }

    variable parse_declarator(variable declared) {
        declared.name = in_.take_name();
        bool is_unsized = false;
        while (in_.accept("[")) {
            is_unsized = is_unsized || !in_.at_number();
            if (in_.at_number()) declared.bytes *= in_.take_integer();
            in_.expect("]");
        }
        if (in_.accept("=")) parse_initialiser(declared.initial);
        const word initialised = declared.initial.size() * declared.type.bytes();
        if (is_unsized) declared.bytes = initialised;
        if (initialised > declared.bytes) reject(declared.line, "too many initial values for ", declared.name);
        return declared;
    }

    void parse_variables(std::vector<variable>& into, bool is_extern) {
        variable common = parse_variable_type();
        common.is_extern = is_extern;
        do into.push_back(parse_declarator(common));
        while (in_.accept(","));
        in_.expect(";");
    }

    void parse_initialiser(std::vector<initial_value>& into) {
        if (in_.accept("{")) {
            do parse_initialiser(into);
            while (in_.accept(","));
            in_.expect("}");
            return;
        }
        initial_value element{parse_constant()};
        if (in_.accept("(")) {
            element = {parse_constant(), element.value.value};
            in_.expect(")");
        }
        into.push_back(element);
    }

    /// Only global and constant variables can be named here, and their addresses are generic already.
    operand parse_constant() {
        if (!in_.accept("generic")) return parse_simple_operand();
        in_.expect("(");
        operand address = parse_simple_operand();
        in_.expect(")");
        address.value += parse_offset();
        return address;
    }

    std::vector<variable> parse_parameters() {
        std::vector<variable> parameters;
        if (!in_.accept("(") || in_.accept(")")) return parameters;
        do parameters.push_back(parse_declarator(parse_variable_type()));
        while (in_.accept(","));
        in_.expect(")");
        return parameters;
    }

    extent parse_extent() {
        extent size{static_cast<unsigned>(in_.take_integer())};
        if (in_.accept(",")) size.y = static_cast<unsigned>(in_.take_integer());
        if (in_.accept(",")) size.z = static_cast<unsigned>(in_.take_integer());
        return size;
    }

    function parse_function() {
        function parsed;
        parsed.is_kernel = in_.take() == ".entry";
        parsed.results = parse_parameters();
        parsed.name = in_.take_name();
        parsed.parameters = parse_parameters();
        while (in_.at_directive()) {
            const std::string_view directive = in_.take();
            if (directive == ".maxntid") {
                parsed.largest_block = parse_extent();
            } else if (directive == ".reqntid") {
                parsed.required_block = parse_extent();
            } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
                in_.take_integer();
            } else if (directive == ".pragma") {
                in_.skip_past(";");
            } else if (directive != ".noreturn") {
                reject(in_.line(), "the simulator does not support the directive '", directive, "'");
            }
        }
        if (in_.accept(";")) return parsed;
        in_.expect("{");
        where_ = {};
        parse_scope(parsed, 0);
        return parsed;
    }

    void parse_scope(function& owner, std::size_t parent) {
        const std::size_t self = owner.scopes.size();
        owner.scopes.emplace_back().parent = parent;
        while (!in_.accept("}")) {
            const unsigned line = in_.line();
            if (in_.accept("{")) {
                parse_scope(owner, self);
            } else if (in_.accept(".reg")) {
                parse_registers(owner.scopes[self]);
            } else if (in_.accept(".loc")) {
                where_.source_file = static_cast<unsigned>(in_.take_integer());
                where_.source_line = static_cast<unsigned>(in_.take_integer());
                in_.skip_rest_of(line);
            } else if (in_.accept(".pragma")) {
                in_.skip_past(";");
            } else if (in_.at_directive()) {
                parse_variables(owner.scopes[self].variables, in_.accept(".extern"));
            } else if (!in_.accept(";")) {
                parse_statement(owner, self);
            }
        }
    }

    void parse_registers(scope& into) {
        if (!in_.at_directive() || !type_named(in_.peek().substr(1)))
            in_.unexpected("a register type that the simulator supports");
        in_.take();
        do {
            word& count = into.registers[in_.take_name()];
            if (in_.accept("<")) {
                count = in_.take_integer();
                in_.expect(">");
            }
        } while (in_.accept(","));
        in_.expect(";");
    }

    void parse_label(function& owner, scope& into, std::string_view name) {
        if (in_.accept(".callprototype") || in_.accept(".calltargets")) {
            in_.skip_past(";");
        } else if (in_.accept(".branchtargets")) {
            into.branch_tables[name] = parse_operands(";");
        } else {
            into.labels[name] = owner.body.size();
        }
    }

    void parse_statement(function& owner, std::size_t scope) {
        statement parsed;
        parsed.scope = scope;
        parsed.where = where_;
        parsed.where.ptx_line = in_.line();
        if (in_.accept("@")) parsed.guard = parse_simple_operand();
        const std::string_view first = in_.take_name();
        if (in_.accept(":")) {
            parse_label(owner, owner.scopes[scope], first);
            return;
        }
        parsed.opcode = first;
        while (in_.at_directive()) parsed.opcode += in_.take();
        parsed.operands = parse_operands(";");
        owner.body.push_back(std::move(parsed));
    }

    std::vector<operand> parse_operands(std::string_view closer) {
        std::vector<operand> operands;
        if (in_.accept(closer)) return operands;
        do operands.push_back(parse_operand());
        while (in_.accept(","));
        in_.expect(closer);
        return operands;
    }

    operand parse_operand() {
        if (in_.accept("{")) return {.kind = operand_kind::list, .parts = parse_operands("}")};
        if (in_.accept("(")) return {.kind = operand_kind::list, .parts = parse_operands(")")};
        if (in_.accept("[")) {
            operand address = parse_simple_operand();
            address.kind = operand_kind::address;
            // Textures, surfaces and tensor maps take coordinates. The decoder refuses them by their opcode.
            if (in_.accept(",")) return {.kind = operand_kind::list, .parts = parse_operands("]")};
            in_.expect("]");
            return address;
        }
        operand first = parse_simple_operand();
        if (!in_.accept("|")) return first;
        return {.kind = operand_kind::pair, .parts = {first, parse_simple_operand()}};
    }

    word parse_offset() {
        if (!in_.accept("+") && in_.peek() != "-") return 0;
        return in_.accept("-") ? -in_.take_integer() : in_.take_integer();
    }

    operand parse_simple_operand() {
        if (in_.accept("-")) {
            operand literal = in_.take_literal();
            const word sign = word{1} << (literal.kind == operand_kind::float32 ? 31 : 63);
            literal.value = literal.kind == operand_kind::integer ? -literal.value : literal.value ^ sign;
            return literal;
        }
        if (in_.at_number()) return in_.take_literal();
        operand named;
        named.is_negated = in_.accept("!");
        named.name = in_.take_name();
        named.value = parse_offset();
        return named;
    }

    lexer in_;
    module module_;
    location where_;
};

}  // namespace

module parse(std::string_view source) { return parser{source}.parse_module(); }

}  // namespace kiln::simulator::syntax
